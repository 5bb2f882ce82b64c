import pytest

from riddles.imports.sources import decode_page


@pytest.mark.parametrize("declared_encoding", ["", "gb2312", "utf-8", "iso-8859-1", "big5"])
@pytest.mark.parametrize("encoding", ["gb18030", "utf-8"])
def test_decode_page_ignores_wrong_declared_encoding(declared_encoding, encoding):
    head = (
        f'<head><meta charset="{declared_encoding}"><meta name="description" content="'.encode()
        + b'\xd6"></head>'
    )
    text = "<body><p>谜面：这个謎语里什么鱼不能吃？<p>谜底：镕𠮷"
    assert decode_page(head + text.encode(encoding)).endswith(text)

"""Detection of the hint (谜目) in a question, and parsing of the answer class that it names."""

import re
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import numeric

from riddles.text.normalization import HAN_RANGES, get_search_key

CHARACTER_CLASS = "字"
NUMBER_CLASS = "数字"
IDIOM_CLASS = "成语"
MATH_TERM_CLASS = "数学名词"

_COUNT = "[一二两兩三四五六七八九十1-9]"
_BRACKETED_HINT = re.compile(
    rf"[(（【\[]\s*(?P<hint>(?:[打猜射]|字谜|谜目|一种)[^()（）【】\[\]]{{0,24}}?"
    rf"|[{HAN_RANGES}]{{0,4}}(?:[动植食矿]物|自然[物现象]{{1,2}}|用[品具]|[工文玩农]具|[乐电武]器|器官|蔬菜|水果)"
    rf"|(?:[{HAN_RANGES}]{{0,4}}(?:[食物]品|产品|(?:建筑|科技|军用)物)|(?:[动植]物|[鸟鱼花树药])名"
    rf"|果蔬|庄稼|农机|歇后语)一?|一字|(?:四字)?成语|地名|昆虫|(?:字|成语|数字){_COUNT})"
    rf"\s*(?:[)）】\]][\s?？。.]*|$)$"
)
# Without brackets, 打 and 猜 are ordinary verbs too (打成和局, 猜二不对): require a known class.
_CLASS_NOUN = (
    "(?:字|成语|成語|名词|名詞|用语|用語|俗语|词语|词|名称|名字|名|物|品|菜|果|具|器|星|市|国|家|"
    "都|节日|称谓|生肖|姓氏|姓|人物|符号|单位|现象|行业|职业|昆虫|动作)"
)
_BARE_HINT = re.compile(
    rf"(?:据此诗|请)?(?P<hint>[打猜](?:{_COUNT}[个個种種]?|[个個种種]|(?=[食动植水]))"
    rf"[{HAN_RANGES}]{{0,8}}?{_CLASS_NOUN})[\s?？。.!！]*$"
)
_UNAMBIGUOUS_HINT = re.compile(r"[打猜]一(?:[汉数]?字|(?:四字)?成语|数学名词|[动植]物)")
_SEPARATORS = " \t\u3000，,。.；;：:？?！!”—-"
_NUMERALS = "一二三四五六七八九十"
_NUMERAL_VALUES = {c: int(numeric(c)) for c in f"{_NUMERALS}123456789"} | {"两": 2, "双": 2}
# Nouns whose leading numeral is not a count.
_NUMERAL_NOUN = (
    r"两栖|三国|四川|四大|五金|五代|五官|五谷|二十四|十二|[\d一二三四五六七八九十]+(?:[画笔]|位数)"
)
_HINT_PARTS = re.compile(
    rf"(?:谜目:?)?请?(?:[打猜]|射(?!击))?"
    rf"(?:(?:(?P<count>一|(?!{_NUMERAL_NOUN}){_COUNT}(?!个?字))|(?=[个种]))(?:[个样类位]|种(?!子))?)?"
    rf"(?:(?P<length>{_COUNT}|双)个?字的?)?"
    rf"(?P<noun>.*?)(?:(?P<each>各)?(?<!周|期)(?P<trailing_count>{_COUNT})[个种]?)?"
)
_NAME_SUFFIX = re.compile(
    "(?<=.)名[称字]$|(?<=.[^地人国歌书剧片药])名$|(?<=^[鸟鱼花树草虫兽菜])名$"
)
_INFIX_COUNT = re.compile("(?<=..)(?<![第唯统])一[个种]?(?=..)")
_CLASS_SPELLINGS = (
    (re.compile("(?:汉|中国|常用|简体|繁体)?字|字谜"), CHARACTER_CLASS),
    (re.compile("(?:中国|阿拉伯)?数字?"), NUMBER_CLASS),
    (re.compile("(?:常用)?成语"), IDIOM_CLASS),
    (re.compile("(?:数学|几何学?)(?:名词|用语|术语|概念|运算|符号)?"), MATH_TERM_CLASS),
)


def split_hint(text: str) -> tuple[str, str]:
    """Split `text` into its question and trailing hint, such as 打一字 ("guess a character").

    The hint is empty if there is none, or if no question precedes it.
    """
    if match := _BRACKETED_HINT.search(text):
        question = text[: match.start()].rstrip()
    elif (match := _BARE_HINT.search(text)) and (
        text[match.start() - 1] in _SEPARATORS or _UNAMBIGUOUS_HINT.fullmatch(match["hint"])
    ):
        question = text[: match.start()].rstrip().rstrip("，,：:—-").rstrip()
    else:
        return text, ""
    return (question, match["hint"].strip()) if question else (text, "")


def is_hint(text: str) -> bool:
    """Return whether `text` is only a hint at the kind of answer: 打一字 ("guess a character")."""
    return len(text) < 40 and split_hint(f"谜 {text}")[0] == "谜"


@dataclass(frozen=True)
class ParsedHint:
    """A hint's requirement: `count` answers of class `noun`, of `length` characters if given."""

    noun: str
    count: int = 1
    length: int | None = None

    def format_class(self) -> str:
        """Return the name of the answer category, prefixed with any answer count and length.

        Examples: 动物 ("animal"), 四个动物 ("four animals"), 二字 ("two characters").
        """
        count = f"{_format_numeral(self.count)}个" if self.count > 1 else ""
        length = f"{_format_numeral(self.length)}字" if self.length else ""
        return f"{count}{length}{self.noun}"


def _format_numeral(value: int) -> str:
    """Format `value` as a Chinese numeral, or in Arabic digits if it exceeds ten."""
    return _NUMERALS[value - 1] if value <= len(_NUMERALS) else str(value)


@lru_cache(maxsize=4096)
def parse_hint(hint: str) -> ParsedHint:
    """Parse a hint's first clause into the answer's category noun, count and character length.

    The noun is "idiom" for 打一成语 ("guess an idiom"), and empty if the hint names no category,
    as in 打二字 ("guess two characters").
    """
    clause = re.split("[,;]", "".join(get_search_key(hint).split()).strip("()[]【】?。.!"))[0]
    match = _HINT_PARTS.fullmatch(clause)
    assert match, "Every group of _HINT_PARTS is optional."
    noun = _INFIX_COUNT.sub("", _NAME_SUFFIX.sub("", match["noun"]))
    noun = next((name for spellings, name in _CLASS_SPELLINGS if spellings.fullmatch(noun)), noun)
    count = _NUMERAL_VALUES[match["count"] or match["trailing_count"] or "一"]
    if match["each"]:
        count *= max(2, noun.count("、") + 1)
    length = _NUMERAL_VALUES.get(match["length"])
    if noun == CHARACTER_CLASS or (length and not noun):
        total = count * (length or 1)
        return ParsedHint(CHARACTER_CLASS) if total == 1 else ParsedHint("", length=total)
    return ParsedHint(noun, count, None if (noun, length) == (IDIOM_CLASS, 4) else length)


def get_hint_class(hint: str) -> str:
    """Return the answer category that a riddle's hint names, such as 动物 ("animal").

    Different wordings give one name: 数学名词 for both 打一数学名词 and 猜数学名词一.
    """
    return parse_hint(hint).format_class()

from riddles.extraction.patterns import strip_item_numbers


def test_strip_item_numbers_preserves_numeric_questions():
    riddles = ["1、2、5", "2、4、6、8", "3.4", "7÷2"]
    assert strip_item_numbers(riddles) == riddles
    assert strip_item_numbers(["0.5", "1.2.3", *riddles[:3]]) == ["0.5", "1.2.3", *riddles[:3]]
    assert strip_item_numbers(["1、什么鱼", "2、2、4、6、8", "3、什么马"]) == [
        "什么鱼",
        "2、4、6、8",
        "什么马",
    ]

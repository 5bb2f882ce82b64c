"""Patterns for the labels, item numbers and page controls that surround published riddles."""

import re
import unicodedata

from riddles.text.hints import split_hint

_LABELS_BY_ROLE = {
    "question": "[谜謎]面|[问問][题題]|[题題]目|[谜謎][语語题題]|"
    "[脑腦]筋急[转轉][弯彎]|[问問]|question|riddle|q",
    "answer": "(?:[参參]考|正[确確])?答案是?|[谜謎]底是?|答|answer|a",
    "hint": "[谜謎]目|提示|hint",
    "explanation": "(?:答案|[谜謎]底)?(?:解析|解[释釋])|[注註][释釋]|"
    "小[贴貼]士|[说說]明|explanation",
}
_ROLE_GROUPS = "|".join(f"(?P<{role}>{labels})" for role, labels in _LABELS_BY_ROLE.items())
LABEL = re.compile(
    rf"(?P<open>[【\[]\s?)?(?:{_ROLE_GROUPS})(?(open)\s?[】\]]\s?[:：]?|\s?\d{{0,4}}\s?[:：])\s*",
    re.IGNORECASE,
)
BARE_LABEL = re.compile(_ROLE_GROUPS)
# Within a line only unambiguous labels count: 问 and 说明 are also ordinary words.
INLINE_LABEL = re.compile(
    r"(?:(?<=[\s？?—）)])(?=答\s?[:：])|(?=[【\[]?(?:[参參]考|正[确確])?(?:答案|[谜謎]底|[谜謎]目|解析|小[贴貼]士|[注註][释釋])))"
)
_ITEM_NUMBER = re.compile(
    r"(?:第\s?(\d{1,5})\s?[题題则則条條]\s?[、.．:：]?|[(（【\[](\d{1,5})[)）】\]][、.．]?"
    r"|(\d{1,5})\s?[、.．)）]|([①-⑳])[、.．]?)\s*"
)
# Many riddles also start like this, so these count as item numbers only if they are consecutive.
_WEAK_ITEM_NUMBER = re.compile(r"(\d{1,5})(?:\s+|[:：，,]\s*(?!\d))|([一二三四五六七八九十])、")
_DIGITS = tuple("0123456789０１２３４５６７８９一二三四五六七八九十")
ANSWER_SEPARATOR = re.compile(r"[、，,；;\s]+(?=.)")
SECTION_HEADING = re.compile(r"[一二三四五六七八九十]{1,3}、\w{1,8}")
# Captions of the links and buttons next to a riddle: "show answer", "details", "share".
REVEAL_CAPTION = re.compile(
    r"[\W_]{0,3}(?:(?:[点點][击擊此]|[请請]|[这這][里裡]|[查偷]?看+|[显顯]示|揭[晓曉]|展[开開]|[隐隱]藏|/){1,5})?(?:答案|[谜謎]底)[\W_]{0,3}"
)
DETAILS_CAPTION = re.compile(
    r"\W{0,2}(?:[点點][击擊此]\w{0,4}|查看\w{0,2}|[详詳]情|[显顯]示|展[开開]|登[录錄]\w{0,4}|[阅閱][读讀]\w{0,2})\W{0,2}"
)
ACTION_CAPTION = re.compile(
    r"\W{0,2}(?:收藏|分享|[点點]?[赞贊]|[评評][论論]|[复複][制製]|[纠糾][错錯]|[举舉][报報])[\W\d]{0,8}"
)
DATE = re.compile(r"[\[(（]?(?:\d{2,4}[-/.年])?\d{1,2}[-/月]\d{1,2}日?(?: [\d:]{4,8})?[\])）]?")
_QUESTION_ENDING = re.compile(r"[?？]\s?[”」]?$|[为為]什[么麼]|什[么麼].{0,12}$")
# Emoji can be part of a riddle, so they are removed only as a line's sole number or before a label.
_KEYCAP_NUMBER = re.compile(r"^(?:(?:\d\ufe0f?\u20e3){1,3}|🔟)(?!.*[\u20e3🔟])[\s、.]*")
_LABEL_EMOJI = re.compile(
    r"(?:^|(?<=[\s？?）)]))[\u25a0-\u27bf\U0001f300-\U0001faff\ufe0f]{1,6}\s?"
    r"(?=[【\[]?(?:答案|[谜謎][面底目]|[问問答]|解析|提示)[:：】\]])"
)
_BULLET = re.compile(r"^(?:[-*•]|#{1,6}) (?=[^\W\d])")


def collapse_whitespace(text: str) -> str:
    """Replace each run of ASCII whitespace or no-break spaces with one space, and strip `text`."""
    return re.sub(r"[ \t\r\n\f\xa0]+", " ", text).strip()


def strip_decorations(text: str) -> str:
    """Remove the emoji and Markdown bullets that precede a riddle or a label."""
    if keycaps := _KEYCAP_NUMBER.match(text):
        number = re.sub(r"\D", "", keycaps[0]) or "10"
        text = f"{number}、{text[keycaps.end() :]}"
    return _LABEL_EMOJI.sub("", _BULLET.sub("", text))


def get_label_role(label: re.Match[str]) -> str:
    """Return the field that a matched label introduces: question, answer, hint or explanation."""
    return next(role for role in _LABELS_BY_ROLE if label[role])


def strip_label(text: str, role: str) -> str:
    """Remove the leading label of `text` if it is one for `role`, such as 谜底： for "answer"."""
    label = LABEL.match(text)
    return text[label.end() :] if label and label.groupdict().get(role) else text


def is_question_like(text: str) -> bool:
    """Return whether `text` ends with a question mark, an interrogative or a hint."""
    tail = text[-80:]
    return bool(_QUESTION_ENDING.search(tail) or split_hint(tail)[1])


def split_item_number(text: str, pattern: re.Pattern[str] = _ITEM_NUMBER) -> tuple[int | None, str]:
    """Split `text` into its leading list number, or None, and the remaining text."""
    if not (match := pattern.match(text)) or match.end() == len(text):
        return None, text
    digits = match[match.lastindex or 0]
    return int(unicodedata.numeric(digits) if len(digits) == 1 else digits), text[match.end() :]


def parse_answer_list(text: str) -> dict[int, str]:
    """Parse consecutively numbered answers on one line: 1、告 2、晶, or 1告2晶, or ①告②晶."""
    text = re.sub("[①-⑳]", lambda match: f" {int(unicodedata.numeric(match[0]))}、", text).strip()
    if not (first := re.match(r"[(（]?(\d{1,5})(?:[、.．)）:：]|(?=[^\W\d]))\s*", text)):
        return {}
    has_delimiter = not first[0].strip().isdecimal()
    suffix = r"[、.．)）:：]" if has_delimiter else r"(?=[^\W\d])"
    answers, number, start = {}, int(first[1]), first.end()
    while match := re.compile(rf"(?<!\d)[(（]?{number + 1}{suffix}").search(text, start + 1):
        answers[number] = text[start : match.start()].strip(" \u3000；;，,")
        number, start = number + 1, match.end()
    return answers | {number: text[start:].strip()} if has_delimiter or answers else {}


def strip_item_numbers(questions: list[str]) -> list[str]:
    """Remove list numbers. Riddles such as 1、2、5 and 3.14 are unchanged unless in a sequence."""
    strong = list(map(split_item_number, questions))
    parsed = [
        split_item_number(text, _WEAK_ITEM_NUMBER) if number is None else (number, text)
        for number, text in strong
    ]
    numbers = [None, None, *(number for number, _ in parsed), None, None]
    numbered_count = sum(number is not None and not text[0].isdigit() for number, text in strong)
    is_list = 2 * numbered_count >= len(questions)
    first = numbers[2] or 1
    is_consecutive = numbers[2:-2] == list(range(first, first + len(questions)))
    stripped = []
    for index, (question, (number, text)) in enumerate(zip(questions, parsed, strict=True)):
        if number is None:
            stripped.append("" if re.fullmatch(r"\d+、", question) else question)
            continue
        # For five adjacent questions, "+" where the number is in sequence with this one.
        window = "".join("-+"[numbers[index + 2 + step] == number + step] for step in range(-2, 3))
        if strong[index][0] is None:
            should_strip = "+++" in window
        elif text[0].isdigit():
            should_strip = "++" in window if is_list else is_consecutive and "+++" in window
        else:
            should_strip = is_list or "++" in window or not text.startswith(_DIGITS)
        stripped.append(text if should_strip else question)
    return stripped

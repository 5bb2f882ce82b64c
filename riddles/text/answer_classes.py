"""Map a riddle to the answer classes from which its distractors may be sampled."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from riddles.text import hints
from riddles.text.hints import CHARACTER_CLASS, IDIOM_CLASS, NUMBER_CLASS, ParsedHint, parse_hint
from riddles.text.normalization import filter_alphanumerics, get_answer_key, get_search_key, is_han
from riddles.text.riddle_types import CHARACTER, NUMBER


@dataclass(frozen=True)
class _Category:
    name: str
    nouns: str  # A pattern for the hint nouns that are synonyms of `name`.
    fallback: str = ""  # The broader category to sample from when this one is too small.
    supersets: tuple[str, ...] = ()  # Categories that contain it but are too broad to sample from.
    is_strict: bool = False  # Whether a modifier (外国 in 外国城市) excludes the other members.


_OBJECT = "物"
_ARTIFACT = "用品"
_HOUSEHOLD = "日用器具"
_NATURE = "自然物"
_LONG_IDIOM = "多字成语"
_GOODS = "(?:[用器工]?具|用?品|物[品件]?|用物|器[材械物皿]|设备|装备)"

_CATEGORIES = (
    _Category(_OBJECT, "物体?|东[西东]|事物", is_strict=True),
    _Category(_ARTIFACT, f"{_GOODS}(?<!工具)|产品", supersets=(_OBJECT,), is_strict=True),
    _Category(_HOUSEHOLD, "日用器具", supersets=(_ARTIFACT,)),
    _Category(
        "日用品", f"(?:日常|生活|日用|常用|家用|家庭|居家|家居)+{_GOODS}|常见物品?", _HOUSEHOLD
    ),
    _Category("厨具", f"(?:[厨炊餐茶]|厨房|烹饪|烹调){_GOODS}", _HOUSEHOLD, ("日用品",)),
    _Category("清洁用品", f"(?:清洁|卫生|洗漱|洗涤|洗浴){_GOODS}", _HOUSEHOLD, ("日用品",)),
    _Category("照明用具", f"(?:照明|灯){_GOODS}", _HOUSEHOLD, ("日用品",)),
    _Category("家具", "家[具居俱]", _HOUSEHOLD),
    _Category("服饰", "服[饰装]|衣[物服]|穿戴用品", _HOUSEHOLD),
    _Category("电器", "(?:家用?|家电|生活)?电器|家电", supersets=(_ARTIFACT,)),
    _Category("电子产品", f"(?:电子|数码|电讯|通讯|通信)(?:产品|{_GOODS})", "电器"),
    _Category("文具", f"(?:文|学习|文化|办公|教学?|书写){_GOODS}(?<!文物)", supersets=(_ARTIFACT,)),
    _Category("玩具", f"(?:儿童)?玩具|(?:游戏|娱乐){_GOODS}", supersets=(_ARTIFACT,)),
    _Category("游乐设施", "(?:游乐|娱乐)设施", "玩具"),
    _Category("体育用品", f"(?:体育|运动|健身){_GOODS}", supersets=(_ARTIFACT,)),
    _Category("医疗用品", f"医[疗用药学]{_GOODS}", supersets=(_ARTIFACT,)),
    _Category("乐器", "乐器", supersets=(_ARTIFACT,)),
    _Category("武器", f"(?:军[事用])?[武兵]器|军[事用]{_GOODS}", supersets=(_OBJECT,)),
    _Category("交通工具", "(?:交通|运输)工具|车辆?", supersets=(_OBJECT,)),
    _Category("工具", "工具", supersets=(_ARTIFACT,), is_strict=True),
    _Category("农具", f"农(?:[业用]?(?:{_GOODS}|机[械具]?))", "工具"),
    _Category("机械", "机[械器具]物?", "工具"),
    _Category("仪器", f"(?:科学)?仪[器表]|测量{_GOODS}", supersets=("工具",)),
    _Category("科技产物", f"(?:先进|高)?科[技学](?:产[物品]|{_GOODS})", supersets=(_OBJECT,)),
    _Category("建筑物", "建筑物?|(?:交通|公共|水利)?设施", supersets=(_OBJECT,)),
    _Category("场所", "场[所地]", "建筑物"),
    _Category("生物", "生物", is_strict=True),
    _Category("动物", "动物|[野走]?兽类?", supersets=("生物", _OBJECT)),
    _Category("昆虫", "昆?虫[子类]?", "动物"),
    _Category("鸟", "鸟类?|[飞家]?禽类?", "动物"),
    _Category("水生动物", "(?:海洋|水[生下中里])[动生]物|[海水]产品?|海鲜", "动物"),
    _Category("鱼", "鱼类?", "水生动物"),
    _Category("贝类", "贝类", "水生动物"),
    _Category("生肖", "(?:十二)?生肖(?:动物)?|属相", supersets=("动物",)),
    _Category("植物", "植物|草", supersets=("生物", _OBJECT)),
    _Category("花卉", "花[卉朵草]?", "植物"),
    _Category("树", "树木?", "植物"),
    _Category("农作物", "(?:农|粮食)?作物|庄稼|粮食|谷物|农产品", "植物"),
    _Category("果蔬", "果蔬|蔬果|瓜果|(?:植物)?果实", "植物"),
    _Category("水果", "水果|果品", "果蔬"),
    _Category("蔬菜", "蔬菜", "果蔬"),
    _Category("坚果", "[坚干]果", "果蔬"),
    _Category("食物", "食[物品]|吃的|美食", supersets=(_OBJECT,)),
    _Category("小吃", "小吃|零食|[甜糕]点|甜[品食]|点心|面食", "食物"),
    _Category("菜肴", "菜肴?", "食物"),
    _Category("调味品", "调味[品料]|[佐作调]料", supersets=("食物",)),
    _Category("饮料", "饮[料品]", supersets=("食物",)),
    _Category(_NATURE, "自然(?:物体?|事物)", supersets=(_OBJECT,)),
    _Category("自然现象", "(?:自然|天气|气象|天文)现象|天气|气象", _NATURE, ("现象",)),
    _Category("天体", "天体|星[球体]", supersets=(_NATURE,)),
    _Category("自然景观", "(?:自然)?景[观物色象]", _NATURE),
    _Category("矿物", "矿[物石]|矿产品?", supersets=(_NATURE,)),
    _Category("能源", "能源", supersets=(_NATURE,)),
    _Category("现象", "(?:日常|生活)?现象", is_strict=True),
    _Category("生理现象", "(?:生理|人体)现象", supersets=("现象",)),
    _Category("人体器官", "(?:[人身]体)?(?:器官|部位)|[人身]体组织|人?身[体上]的东西"),
    _Category("活动", "(?:日常|生活)?(?:行为|动作|活动)+"),
    _Category("劳动", "劳动|工作|农活", "活动"),
    _Category("手工艺", "手?工艺|手艺", supersets=("劳动",)),
    _Category("文体活动", "文体活动", supersets=("活动",)),
    _Category("游戏", "游戏|(?:娱乐|文娱|文艺)(?:活动|项目|游戏)", "文体活动"),
    _Category("体育项目", "(?:体育|运动)+(?:项目|活动)?", "文体活动"),
    _Category(
        "表演艺术",
        "(?:民间|表演)?艺术|(?:戏剧|文艺|文体|艺术)[形样]式|曲艺",
        supersets=("文体活动",),
    ),
    _Category("地名", "地名|地[点方]", is_strict=True),
    _Category("城市", "城?市|市县|县市?", "地名", is_strict=True),
    _Category("首都", "首都", supersets=("城市",), is_strict=True),
    _Category("国家", "国[家名]", is_strict=True),
    _Category("人名", "人[名物]|名人", is_strict=True),
    _Category("明星", "[明名歌影]星|歌手|演员|艺人", supersets=("人名",), is_strict=True),
    _Category("历史人物", "(?:历史|古代)(?:人[物名]|名人)|古人名?", "", ("人名",), is_strict=True),
    _Category("动漫人物", "(?:卡通|动漫|动画|童话)(?:人[物名]|角色|形象)", is_strict=True),
    _Category("节日", "节日", is_strict=True),
    _Category("职业", "[职行]业", is_strict=True),
    _Category("称谓", "称[谓呼]", is_strict=True),
    _Category("俗语", "[俗谚口]语|俗话|常言|惯用语", is_strict=True),
    _Category("词语", "词[语汇]?", is_strict=True),
)
# By category: the endings of the broader categories' answers that belong to it.
_ANSWER_ENDINGS = {
    "厨具": "[锅碗瓢勺筷碟壶]子?|汤匙|菜刀|锅铲|锅盖|蒸笼|[砧菜案]板|擀面杖",
    "清洁用品": "[皂刷帚掸]子?|[扫拖]把|牙膏|毛巾|抹布|脸盆|洗衣粉",
    "照明用具": "灯[笼泡]?|蜡烛|电筒",
    "家具": "[床桌椅凳柜橱]子?|沙发|书架|茶几",
    "服饰": "[衣裤裙鞋帽袜]子?|手套",
    "昆虫": "[蚊蝇蜂蚁蝶蛾蝉蚕蝈蜓螂蟀蚱虫]子?|知了",
    "鸟": "[鸟鸡鸭鹅鹰雀燕鸽鹤雁鸦鹊鹉鸯鸥鹃]子?",
    "水生动物": "[鱼虾蟹蚌鲸鲨螺贝]|海[星豚马参蜇豹]|乌贼|水母|泥鳅",
    "鱼": "(?<![鲸鳄章鱿墨甲娃])鱼",
    "花卉": "(?<![棉菜])花|牡丹|玫瑰|水仙|月季",
    "树": "[树松柏柳]",
    "天体": "太阳|月[亮球]|地球|星",
    "矿物": "[^陨]石|煤炭?|石油|云母",
}
_NEUTRAL_MODIFIERS = re.compile("^(?:常见|常用|普通|传统|老式|著名|知名|小型?|大型)的?")
_SYNONYMS = (
    (re.compile("^(?:国外|世界)"), "外国"),
    (re.compile("^(?:我国|国内)"), "中国"),
    (re.compile("(?<=..)(?<!数学)(?:用语|名词|词语|词汇)$"), "术语"),
)
_NUMBER_KEY = re.compile(r"-?\d[\d./]*%?")
_MATH_TERM = re.compile(
    r"\w*(?:方程|[函分小整实理约倍]数|[三直锐钝]角|几何|不等式|等[式于边腰差比]|坐标|定理|[边方]形)\w*"
    r"|\w{0,2}[数角形线法式商和差积比根径圆]|无穷|[开乘平立]方|[约通]分|平行|垂直|相[等似交切]"
)


def get_answer_classes(riddle_type: str, hint: str, answer: str) -> tuple[str, ...]:
    """Return the answer categories to sample a riddle's distractors from, narrowest first.

    There are none if neither `hint` nor the form of `answer` implies one. An answer that
    contradicts the form that `hint` requires gets a category of its own.
    """
    parsed = _resolve_hint(riddle_type, hint, answer)
    return _format_classes(parsed, _get_fallback_chain(parsed.noun)) if parsed else ()


def get_supplied_classes(riddle_type: str, hint: str, answer: str) -> tuple[str, ...]:
    """Return the answer categories whose riddles may use `answer` as a distractor.

    After those of `get_answer_classes` come those too broad to sample from (物), those that its
    ending implies (蜜蜂 under 打一动物 is a 昆虫), and each with its length (二字动物).
    """
    parsed = _resolve_hint(riddle_type, hint, answer)
    if not parsed:
        return ()
    letters = _get_letters(answer)
    nouns = _get_supersets(parsed.noun)
    if parsed.count > 1 or not parsed.noun:
        return _format_classes(parsed, nouns)
    key = get_search_key(letters)
    nouns += tuple(name for name, ending in _get_subcategories(nouns) if re.search(ending, key))
    classes = _format_classes(parsed, nouns) + nouns
    if parsed.noun != CHARACTER_CLASS and is_han(letters):
        classes += _format_classes(replace(parsed, length=len(letters)), nouns)
    return tuple(dict.fromkeys(classes))


def _get_letters(answer: str) -> str:
    """Return the letters and digits of `answer`, normalized unless it is purely Chinese."""
    return answer if is_han(answer) else filter_alphanumerics(get_search_key(answer))


def _format_classes(parsed: ParsedHint, nouns: tuple[str, ...]) -> tuple[str, ...]:
    """Name an answer category per noun, with the answer count and length that the hint requires.

    For example, 动物 ("animal") with length 2 becomes 二字动物 ("two-character animal").
    """
    return tuple(ParsedHint(noun, parsed.count, parsed.length).format_class() for noun in nouns)


def _resolve_hint(riddle_type: str, hint: str, answer: str) -> ParsedHint | None:
    """Return the answer category that `hint` states or, failing that, `answer` implies, or None.

    An answer that contradicts the hint gets a category of its own, and idioms of more than
    four characters form a separate category.
    """
    parsed, letters = parse_hint(hint), _get_letters(answer)
    if not parsed.format_class():
        noun = _infer_answer_class(riddle_type, answer, letters)
        return ParsedHint(noun) if noun else None
    if not _has_expected_form(parsed, answer, letters):
        return ParsedHint(f"{parsed.format_class()}≠[{get_answer_key(answer)}]")
    if parsed.noun == IDIOM_CLASS and parsed.count == 1 and len(letters) > 4:
        return replace(parsed, noun=_LONG_IDIOM)
    return parsed


def _infer_answer_class(riddle_type: str, answer: str, letters: str) -> str:
    """Infer the answer class (such as idiom) of a riddle without a hint, or return ""."""
    if riddle_type == CHARACTER and len(letters) == 1 and is_han(letters):
        return CHARACTER_CLASS
    if riddle_type != NUMBER:
        return ""
    if _NUMBER_KEY.fullmatch(get_answer_key(answer)):
        return NUMBER_CLASS
    if _MATH_TERM.fullmatch(get_search_key(letters)):
        return hints.MATH_TERM_CLASS
    return IDIOM_CLASS if len(letters) == 4 and is_han(letters) else ""


def _has_expected_form(parsed: ParsedHint, answer: str, letters: str) -> bool:
    """Return whether `answer` has the length and script that the riddle's hint requires.

    For example, the hint "guess an idiom" requires at least four Chinese characters.
    """
    if parsed.length:
        return len(letters) == parsed.length * parsed.count
    if parsed.noun == CHARACTER_CLASS:
        return len(letters) == 1 and is_han(letters)
    if parsed.noun == IDIOM_CLASS:
        return len(letters) >= 4 * parsed.count and is_han(letters)
    if parsed.noun == NUMBER_CLASS and parsed.count == 1:
        return _NUMBER_KEY.fullmatch(get_answer_key(answer)) is not None
    return True


@lru_cache(maxsize=4096)
def _split_noun(noun: str) -> tuple[str, _Category | None]:
    """Split a hint's `noun` into a modifier and the longest suffix naming an answer category.

    Without such a suffix, such as 动物 ("animal"), the whole noun is the modifier.
    """
    if category := _find_category(noun):
        return "", category
    if (unmodified := _NEUTRAL_MODIFIERS.sub("", noun)) not in (noun, ""):
        return _split_noun(unmodified)
    for pattern, replacement in _SYNONYMS:
        noun = pattern.sub(replacement, noun)
    # A one-character suffix is unreliable: 火花 is not a flower.
    for start in range(1, len(noun) - 1):
        if category := _find_category(noun[start:]):
            return noun[:start].removesuffix("的"), category
    return noun, None


def _find_category(noun: str) -> _Category | None:
    """Return the answer category (such as animal) for which `noun` is a name, or None."""
    return next((category for category in _CATEGORIES if re.fullmatch(category.nouns, noun)), None)


@lru_cache(maxsize=4096)
def _get_fallback_chain(noun: str) -> tuple[str, ...]:
    """Return the answer category that a hint's `noun` names, then ever broader ones.

    Distractors are sampled from a broader category if a narrower one has too few answers.
    """
    modifier, category = _split_noun(noun)
    if not category:
        return (modifier,)
    chain = (category.name, *(_get_fallback_chain(category.fallback) if category.fallback else ()))
    if not modifier:
        return chain
    if category.is_strict:
        return tuple(modifier + name for name in chain)
    return (modifier + category.name, *chain)


@lru_cache(maxsize=4096)
def _get_supersets(noun: str) -> tuple[str, ...]:
    """Return the answer category that `noun` names, and every category that contains it."""
    names = list(_get_fallback_chain(noun))
    modifier, category = _split_noun(noun)
    if category:
        names.append(category.name)
        for parent in filter(None, (category.fallback, *category.supersets)):
            if modifier and category.is_strict:
                names += (modifier + name for name in _get_fallback_chain(parent))
            names += _get_supersets(parent)
    return tuple(dict.fromkeys(names))


@lru_cache(maxsize=4096)
def _get_subcategories(nouns: tuple[str, ...]) -> list[tuple[str, str]]:
    """List `(name, regex)` for each category that an answer's ending reveals, as 鱼 does fish.

    Include only categories whose broadest ancestor is in `nouns`.
    """
    return [
        (category.name, f"(?:{_ANSWER_ENDINGS[category.name]})$")
        for category in _CATEGORIES
        if category.name in _ANSWER_ENDINGS
        and _get_fallback_chain(category.fallback or category.supersets[0])[-1] in nouns
    ]

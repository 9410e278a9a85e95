"""What a record's keys say about its values: that one is a name, a phone number, or an order's number."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

NAME_PARTS = ("FIRST_NAME", "LAST_NAME")

_PERSON = (
    "customer|client|user|agent|contact|caller|sender|recipient|author|reviewer|patient|member|employee|buyer|"
    "passenger|guest|owner|holder|person|people|personal|participant|speaker|profile|operator|representative|"
    "cliente|atendente|고객|상담원|상담사|회원|담당자|주문자|수령인|작성자|예금주"
)
_LONGEST_KEY = 80
_IS_PERSON = re.compile(f"(?:{_PERSON})s?(?:info|details|data|정보)?$")
_BARE_NAME = re.compile("names?|nomes?|이름")
_KINDS = {
    "USERNAME": "(?:username|login|screenname|nickname|아이디|닉네임)s?$",
    "FIRST_NAME": "(?:first|given|middle)name$",
    "LAST_NAME": "(?:lastname|familyname|surname|sobrenome)$",
    "NAME": f"(?:{_PERSON}|full|real|display)(?:names?|이름|명)$|성명$|성함$|^nome(?:completo|d[oa](?:{_PERSON}))$",
    "ADDRESS": f"^(?:{_PERSON}|street|full|home|shipping|billing|delivery|배송)?(?:address|주소|endere[cç]o)$",
    "PHONE": r"(?:phone|mobile|^tel|^cell|fax|whatsapp|telefone|celular|전화|휴대폰|핸드폰|연락처)"
    r"(?:number|no|번호)?s?\d?$",
    "CARD": "(?:card|cart[aã]o|카드)(?:number|no|번호)?s?$",
    "RESIDENT_NUMBER": "^rrn$|resident(?:registration)?(?:number|no|id)$|주민(?:등록)?번호$",
    "HARMLESS": "(?:order|invoice|tracking|ticket|pedido|주문|송장)(?:id|number|no|번호)?s?$|"
    "(?:price|amount|total|date|time|timestamp|createdat|updatedat|sentat|^ts|sku|isbn|금액|가격)s?$",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
_SHAPED_LIKE_A_NAME = re.compile(
    r"[A-ZÀ-Þ][a-zß-ÿ'-]{1,20}(?: [A-ZÀ-Þ][a-zß-ÿ'-]{1,20}){1,3}|[가-힣]{2}(?![요다까죠])[가-힣]"
)


@dataclass(frozen=True, slots=True)
class Field:
    key: str
    kind: str | None = None
    # Tells `agent_first_name` from `customer_first_name` in one record.
    owner: str = ""
    is_person: bool = False

    def kind_of(self, text: str) -> str | None:
        # A column called `customer` may hold who they are, or what they said.
        return "NAME" if self.is_person and _SHAPED_LIKE_A_NAME.fullmatch(text) else self.kind


def field_of(key: object, parent: Field | None, record: Mapping[Any, Any]) -> Field:
    """`parent` is None for a row's own keys."""
    field = _field(str(key)[-_LONGEST_KEY:])
    if _BARE_NAME.fullmatch(field.key):
        # Products and tools have a `name` too.
        is_speaker = record.get("role") not in (None, "tool", "function", "system")
        # An example, like a line of output, holds its row under `input`.
        if parent is None or parent.key == "input" or parent.is_person or is_speaker:
            return Field(field.key, "NAME")
    if parent and parent.kind == "NAME" and field.key in ("first", "middle", "last", "given", "family"):
        return Field(field.key, "FIRST_NAME")
    return field


@lru_cache(maxsize=1024)
def _field(key: str) -> Field:
    # Flattened records have keys such as `customer.name`.
    key = "".join(filter(str.isalnum, key.casefold()))
    for kind, pattern in _PATTERNS.items():
        if found := pattern.search(key):
            return Field(key, kind, key[: found.start()])
    return Field(key, is_person=bool(_IS_PERSON.search(key)))

"""Match clinical codes to concepts. A set of concepts is one integer, with a bit for each."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa

from qvalidate.errors import InputError, suggestion
from qvalidate.ukb.options import DeriveOptions
from qvalidate.ukb.values import UnreadableError, label_key, whole_number

# fmt: off
CONCEPTS = (
    "cvd", "chd", "stroke_tia", "haemorrhagic_stroke", "type1_diabetes", "type2_diabetes",
    "diabetes_unspecified", "gestational_diabetes", "atrial_fibrillation", "rheumatoid_arthritis",
    "ckd", "migraine", "sle", "severe_mental_illness", "schizophrenia_bipolar",
    "erectile_dysfunction", "heart_failure", "valvular_disease", "pcos", "learning_disability",
    "hypertension", "family_heart_disease", "family_diabetes", "statin", "anticoagulant",
    "atypical_antipsychotic", "corticosteroid", "insulin", "oral_diabetes_drug", "metformin",
    "antihypertensive", "cholesterol_medication", "blood_pressure_medication",
)
EXACT_SYSTEMS = (
    "illness", "operation", "medication", "vascular_problem", "regular_medication",
    "family_illness", "first_occurrence",
)
# fmt: on
PREFIX_SYSTEMS = {
    "icd10": re.compile(r"[A-Z]\d\d[0-9A-Z]{0,3}"),
    "icd9": re.compile(r"(\d|[EMV])\d{2,5}"),
    "opcs4": re.compile(r"[A-Z]\d\d[0-9A-Z]{0,2}"),
}
OUTCOMES = {"cvd": "cvd", "diabetes": "type2_diabetes", "stroke": "stroke_tia"}

_NAMES = (*CONCEPTS, *(f"incident {outcome}" for outcome in OUTCOMES), "malformed")
_BIT = {name: 1 << position for position, name in enumerate(_NAMES)}


def bits(*names: str) -> int:
    """The set of these concepts. "incident cvd" marks a code that can be a new cvd event."""
    return sum(_BIT[name] for name in names)


def plain_code(text: str, system: str) -> str | None:
    """Reduce "I20.9 Angina pectoris" to I209, or give None if it has not the system's form."""
    code = text.split(maxsplit=1)[0].upper() if text else ""
    if system == "icd9":
        # A code saved as a float, not one with a decimal point after its third digit.
        code = re.sub(r"^(\d{4,})\.0$", r"\1", code)
        if re.match(r"\d\d?\.", code):
            return None
    code = code.replace(".", "").rstrip("-*+\N{DAGGER}")
    return code if PREFIX_SYSTEMS[system].fullmatch(code) else None


class CodeLists:
    """The rows of the code lists that the options switch on."""

    def __init__(self, rows: pd.DataFrame, options: DeriveOptions) -> None:
        optional = rows["tier"] == "optional"
        offered = sorted(set(rows["concept"][optional]))
        for concept in options.optional_codes:
            if concept not in offered:
                raise InputError(
                    f"optional_codes: '{concept}' has no optional codes."
                    f"{suggestion(concept, offered)} Choose from {', '.join(offered)}."
                )
        procedure = rows["system"] == "opcs4"
        chosen = rows["concept"].isin(options.optional_codes)
        rows = rows[~optional | chosen | (procedure & (options.procedures == "all"))]

        self.codes: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self.labels: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        incident = {concept: f"incident {outcome}" for outcome, concept in OUTCOMES.items()}
        for row in rows.itertuples():
            concepts = bits(row.concept)
            if row.concept in incident and row.tier != "history":
                concepts |= bits(incident[row.concept])
            self.codes[row.system][row.code] |= concepts
            self.labels[row.system][label_key(row.meaning)] |= concepts

    def match(self, texts: pa.Array, system: str) -> np.ndarray:
        """The concepts of each code or label. What no list holds is some other condition."""
        one = self._by_prefix if system in PREFIX_SYSTEMS else self._exactly
        matched = [one(text, system, index) for index, text in enumerate(texts.to_pylist())]
        return np.array(matched, dtype=np.int64)

    def match_answers(self, answers: np.ndarray, system: str) -> np.ndarray:
        """The concepts of each answer in a small coding."""
        matched = np.zeros(len(answers), np.int64)
        for code, concepts in self.codes[system].items():
            matched[answers == int(code)] = concepts
        return matched

    def _by_prefix(self, text: str, system: str, index: int) -> int:
        if system == "icd9" and re.fullmatch(r"\d\d?(\.\d*)?", text):
            raise UnreadableError(
                index,
                "is an ICD-9 code that has lost its leading zero, so others may have turned into "
                "different codes. Use a copy in which the codes were kept as text",
            )
        if (code := plain_code(text, system)) is None:
            return bits("malformed")
        listed, concepts = self.codes[system], 0
        for length in range(1, len(code) + 1):
            concepts |= listed.get(code[:length], 0)
        return concepts

    def _exactly(self, text: str, system: str, index: int) -> int:
        if (code := whole_number(text)) is not None:
            return self.codes[system].get(str(code), 0)
        if re.fullmatch(r"[\d\s.,;:/|\[\]\"'eE+-]+", text):
            raise UnreadableError(
                index,
                "is neither one code nor a label. A spreadsheet may have rounded it, and a list "
                "needs | between its codes. Use the export as it was written",
            )
        if "" in self.labels[system]:
            raise UnreadableError(
                index,
                f"is a label, but some {system} rows of your code lists have no meaning to match "
                "it with. Fill in their official labels, or export codes",
            )
        return self.labels[system].get(label_key(text), 0)

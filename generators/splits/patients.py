"""Which columns of a label table identify the patient."""

import re

_SUFFIXES = ("", "id", "uid", "number", "no", "nr", "num", "code", "identifier", "name")
PERSON_HEADINGS = (
    *(
        f"{person} {suffix}"
        for person in ("patient", "subject", "participant", "person", "pt")
        for suffix in _SUFFIXES
    ),
    *("patients", "pid", "pat id", "mrn"),
)
MAY_BE_PERSON = re.compile(
    r"(patient|subject|participant|person)(?!.*(age|sex|gender)$)"
    r"|^(study|exam|accession|record)?(u?id|number|no)$"
)
CASE_HEADINGS = tuple(f"case {suffix}" for suffix in _SUFFIXES)

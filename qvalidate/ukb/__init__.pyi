from .attributes import ATTRIBUTES as ATTRIBUTES
from .derivation import Derivation as Derivation
from .derivation import derive as derive
from .derivation import derive_with_summary as derive_with_summary
from .fields import field_names as field_names
from .options import DeriveOptions as DeriveOptions
from .summary import Summary as Summary

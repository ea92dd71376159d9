from . import ckd as ckd
from . import report as report
from . import simulate as simulate
from . import ukb as ukb
from .cohort import read_table as read_table
from .equations import score as score
from .errors import InputError as InputError
from .errors import NotEstimableError as NotEstimableError
from .imputation import impute as impute
from .imputation.pooling import pool as pool

__version__: str

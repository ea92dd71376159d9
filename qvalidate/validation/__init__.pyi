from .api import validate as validate
from .recalibrated import recalibrate as recalibrate
from .result import Result as Result
from .settings import ValidateOptions as ValidateOptions

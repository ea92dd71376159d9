from .api import validate as validate
from .recalibrated import recalibrate as recalibrate
from .settings import ValidateOptions as ValidateOptions

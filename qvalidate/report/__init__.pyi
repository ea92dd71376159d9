from .content import Figure as Figure
from .content import Link as Link
from .content import Section as Section
from .content import Table as Table
from .page import write_page as write_page
from .page import write_report as write_report
from .store import load as load
from .store import save as save

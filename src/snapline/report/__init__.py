"""A table model as one self-contained HTML page."""

from snapline.report.page import write_report

__all__ = ["write_report"]

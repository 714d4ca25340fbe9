"""Fit along a path of penalties, and measure each fit on rows that it did not see."""

from snapline.models.selection.held_out import held_out_losses
from snapline.models.selection.paths import solve_path

__all__ = ["held_out_losses", "solve_path"]

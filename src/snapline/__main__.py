"""`python -m snapline` runs the command line."""

from snapline.cli import app

if __name__ == "__main__":
    app(prog_name="snapline")

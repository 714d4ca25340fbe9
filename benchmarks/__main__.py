"""Race snapline against its peers, and print each ratio beside its goal."""

import argparse
import sys

from benchmarks import page, race, report
from benchmarks.rows import all_rows


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a topic, or part of a row's name")
    add("--list", action="store_true", help="list the rows and run nothing")
    add("--alone", action="store_true", help="time snapline only, for tuning")
    add("--limit", type=float, default=60, help="seconds a peer may take (60)")
    add("--patient", action="store_true", help="let a peer that has lost run on")
    add("--record", action="store_true", help="put the figures in docs/speed.md")
    args = parser.parse_args()
    if args.alone and args.record:
        parser.error("--record needs the peers, which --alone leaves out")

    def matches(name, topic, row):
        return name == topic or name.lower() in row.name.lower()

    rows = all_rows()
    for name in args.names:
        if not any(matches(name, *entry) for entry in rows):
            parser.error(f"no row matches {name!r}; --list shows them")
    names = args.names or [""]
    chosen = [entry for entry in rows if any(matches(name, *entry) for name in names)]
    if args.list:
        print("\n".join(f"{topic:<12} {row.name}" for topic, row in chosen))
        return 0

    races = []
    for _, row in chosen:
        print(row.name, flush=True)
        races.append(race.run(row, args.limit, args.alone, args.patient))
        print(report.details(races[-1]), end="\n\n", flush=True)
        if args.record:
            page.record(races[-1], rows)
    if args.record:
        page.draw().savefig(page.PAGE.parent / "images/speed.png", dpi=90)
    print(report.summary(races))
    # Times vary with the machine, so only a wrong answer is a failure.
    return 0 if all(each.is_right(each.ours) for each in races) else 1


if __name__ == "__main__":
    sys.exit(main())

"""A product of three controls, just below and above the most rows that a fit holds in memory.

`python benchmarks/many_rows.py` prints the errors that docs/accuracy.md quotes.
"""

import argparse

from ablation_problems import error, three_controls
from hard_problems import Problem


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 1_200_000])
    print("| Rows a side | Seed | Error |\n|--:|--:|--:|")
    for rows in parser.parse_args().rows:
        for seed in 0, 1:
            found = error(Problem(three_controls), seed, rows=rows)
            print(f"| {rows:,} | {seed} | {found:.4f} |", flush=True)


if __name__ == "__main__":
    main()

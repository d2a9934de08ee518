"""Keeps the interpreter busy in many of its parts for so many seconds of CPU time."""

import json
import re
import sys
import time


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def main() -> None:
    rows = [{"name": f"row {i}", "values": [i, i / 7, str(i)]} for i in range(300)]
    while time.process_time() < float(sys.argv[1]):
        text = json.dumps(rows)
        sorted(json.loads(text), key=lambda row: str(row["name"])[::-1])
        re.sub(r"\d+", lambda match: str(int(match.group()) ** 9), text[:4000])
        sum(fibonacci(number) for number in range(17))


if __name__ == "__main__":
    main()

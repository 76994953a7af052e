"""The `krige` command."""

import signal
import sys

from krige import _native


def main() -> None:
    # Python's own handler would only act once the command had returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(sys.argv))


if __name__ == "__main__":
    main()

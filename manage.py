#!/usr/bin/env python3
from riddlesmith.cli import main

if __name__ == "__main__":
    main()

"""A stand-in for an expensive program: python3 branin.py X Y"""

import math
import sys
import time

x, y = map(float, sys.argv[1:])
time.sleep(0.2)
valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
print(f"loss={valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10}")

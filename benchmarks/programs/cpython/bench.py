"""Objects, calls, arithmetic and containers, in plain Python."""
import heapq
import math


class Vector:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def scaled(self, factor):
        return Vector(self.x * factor, self.y * factor)


def orbit(steps):
    place, speed = Vector(1.0, 0.0), Vector(0.0, 1.1)
    for _ in range(steps):
        speed += place.scaled(-0.001 / math.hypot(place.x, place.y) ** 3)
        place += speed.scaled(0.001)
    return round(place.x, 3)


def queens(size, placed=()):
    if len(placed) == size:
        return 1
    row = len(placed)
    return sum(
        queens(size, placed + (column,))
        for column in range(size)
        if all(other != column and abs(other - column) != row - at for at, other in enumerate(placed))
    )


def shortest_path(side):
    costs, frontier = {(0, 0): 0}, [(0, 0, 0)]
    while frontier:
        cost, x, y = heapq.heappop(frontier)
        for spot in ((x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)):
            reached = cost + 1 + (spot[0] * 7 ^ spot[1] * 13) % 9
            if 0 <= min(spot) and max(spot) < side and reached < costs.get(spot, 1 << 30):
                costs[spot] = reached
                heapq.heappush(frontier, (reached, *spot))
    return costs[side - 1, side - 1]


def word_counts(total):
    counts = {}
    for number in range(total):
        for word in f"Item {number % 977} of {number * 31 % 113:03d}".lower().split():
            counts[word] = counts.get(word, 0) + 1
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:3]


print(orbit(100_000), queens(8), shortest_path(170), word_counts(100_000))

"""Writes made-up ratings.csv and films.csv, in which each person likes two genres.

Usage: make_ratings.py FOLDER
"""

import csv
import datetime
import random
import sys
from pathlib import Path

GENRES = ["Action", "Comedy", "Drama", "Horror", "Romance", "Western"]
FILMS, USERS = 120, 1500


def main(folder: Path) -> None:
    draw = random.Random(0)
    genres = {film: draw.sample(GENRES, draw.choice([1, 1, 2])) for film in range(1, FILMS + 1)}
    with open(folder / "films.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["film", "title", "year", "genres"])
        for film, own in genres.items():
            writer.writerow([film, f"Film {film}", draw.randint(1960, 2023), "|".join(own)])
    with open(folder / "ratings.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["user", "film", "stars", "time"])
        for user in range(1, USERS + 1):
            taste, time = set(draw.sample(GENRES, 2)), datetime.datetime(2024, 1, 1)
            for film in draw.sample(list(genres), draw.randint(2, 40)):
                stars = draw.gauss(4.4 if taste & set(genres[film]) else 2.4, 0.7)
                time += datetime.timedelta(minutes=draw.randint(1, 10_000))
                writer.writerow([user, film, min(max(round(stars), 1), 5), time])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]))

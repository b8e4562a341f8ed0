"""The challenge of "Start here"."""

from collviz.course import PuzzleExercise
from collviz.course import Lesson


def calls(p):
    if p % 2:
        q = 2 ** (p.bit_length() - 1)
        spare = [(r, r - q) for r in range(q, p)]
        return [spare, *calls(q), spare]
    half = p // 2
    return [[(i, half + (i + 2**k - 1) % half) for i in range(half)] for k in range((p - 1).bit_length())]


def rounds_taken(rounds, p):
    knows = [{person} for person in range(p)]
    for number, pairs in enumerate(rounds, 1):
        busy = set()
        for pair in pairs:
            if len(pair) != 2 or not set(pair) <= set(range(p)):
                raise ValueError(f"{pair} is not a pair of numbers from 0 to {p - 1}.")
            for person in pair:
                if person in busy:
                    raise ValueError(f"in round {number}, person {person} is on the telephone twice.")
                busy.add(person)
            a, b = pair
            knows[a] = knows[b] = knows[a] | knows[b]
    for person, news in enumerate(knows):
        if len(news) < p:
            raise ValueError(f"person {person} never hears the news of person {min(set(range(p)) - news)}.")
    return len(rounds)


lesson = Lesson(
    exercises={
        "gossip": PuzzleExercise(
            title="Gossip",
            challenge=True,
            solution=calls,
            cases=[(p,) for p in (2, 4, 8, 6, 10, 14, 22, 100, 3, 5, 7, 13, 99)],
            cost=rounds_taken,
            target=lambda p: (p - 1).bit_length() + p % 2,
            measure="takes {} rounds",
            hints=[
                "Solve 8 on paper first. What each person knows must double in every round, so nobody may hear "
                "anything twice.",
                "For any even number, seat half of them in an inner circle and half in an outer one. Every call "
                "joins the two circles, and between rounds the outer circle turns. Aim for everyone to know an "
                "unbroken arc of both circles.",
                "In round k, counted from 0, inner seat `i` calls outer seat `i + 2**k - 1`, round the circle.",
                "For an odd number, take the largest power of two below it. The people left over each call one of "
                "those in the first round, and again in the last.",
            ],
            explanation="This is an allreduce for the maximum, where hearing a value twice does no harm. A sum is "
            "harder, since each vector must count exactly once. You will meet the doubling, and the people left "
            "over, in lesson 3.",
        ),
    },
)

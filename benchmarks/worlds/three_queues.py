"""Three queues in a row, of 100 places each. One server at a time may work fast, at a price."""

PLACES = 100
start, actions, gamma = (0, 0, 0), range(4), 0.999


def step(lengths, fast, rng):
    queue, rates = list(lengths), [1.0, 0.9, 0.9, 0.9, 0.7]  # an arrival, three services, nothing
    if fast:
        rates[fast], rates[4] = 1.6, 0.0
    event = rng.choice(5, p=[rate / 4.4 for rate in rates])
    has_job = event == 0 or (event < 4 and queue[event - 1] > 0)
    if has_job and (event == 3 or queue[event] < PLACES - 1):
        if event > 0:
            queue[event - 1] -= 1
        if event < 3:
            queue[event] += 1
    return (queue[0], queue[1], queue[2]), -0.01 * sum(lengths) - 0.5 * (fast > 0), False

def finish(task):
    """Run a task whose queries need no answer, and return its result."""
    try:
        while True:
            next(task)
    except StopIteration as stop:
        return stop.value

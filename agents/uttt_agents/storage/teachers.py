"""How a stored policy says that it had a teacher, so that every report of it can say so too."""

from collections.abc import Iterable

_HAD_A_TEACHER = "had a teacher, "


def teacher_caveats(teachers: Iterable[str]) -> list[str]:
    return [f"{_HAD_A_TEACHER}{name}" for name in teachers]


def teachers_in(caveats: Iterable[str]) -> tuple[str, ...]:
    told = (each for each in caveats if each.startswith(_HAD_A_TEACHER))
    return tuple(each.removeprefix(_HAD_A_TEACHER) for each in told)

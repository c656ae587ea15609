"""Blackboard calls a file TITLE_USER_attempt_TIME_ORIGINAL, and both TITLE and USER may hold underscores."""

import os
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from .listing import File, Unreadable
from .owners import Owner

ATTEMPT = re.compile(r"(.+?_.+?)_attempt_\d{4}(?:-\d\d){5}(.*)")


def is_receipt(entry: str) -> bool:
    """Of the note that Blackboard adds to each attempt."""
    return bool((match := ATTEMPT.fullmatch(entry)) and match[2] == ".txt")


def blackboard_owners(
    entries: Collection[str], receipts: list[File], logins: Collection[str]
) -> tuple[dict[str, Owner], list[str]]:
    """The owner of each entry that is Blackboard's, and remarks. `logins` are a roster's, case folded."""
    head_of = {entry: match[1] for entry in entries if (match := ATTEMPT.fullmatch(entry))}
    heads = sorted(set(head_of.values()))
    users = {head: head.partition("_")[2] for head in heads if head.count("_") == 1}
    users |= _from_receipts(receipts)
    titles = {head.removesuffix(f"_{user}") for head, user in users.items()}
    titles = titles or _titles_that_leave(logins, heads)
    shared = "_".join(os.path.commonprefix([head.split("_")[:-1] for head in heads])) if heads else ""
    owners, unsure = {}, []
    for head in heads:
        fitting = [title for title in titles if head.startswith(f"{title}_")]
        if head not in users and (len(fitting) == 1 or (shared and "_" not in shared and not titles)):
            users[head] = head.removeprefix(f"{fitting[0] if fitting else shared}_")
        if head in users:
            owners[head] = Owner(users[head], "blackboard", users[head])
        else:  # without an ID, so that it is matched to no roster's row
            owners[head] = Owner(head.removeprefix(f"{shared}_") if len(heads) > 1 else head, "blackboard")
            unsure.append(owners[head].label)
    remark = (
        "Nothing shows where Blackboard's title ends and a user name begins, so these may not be the exact user "
        f"names: {', '.join(unsure)}. The export's .txt files, or its roster, would settle it."
    )
    return {entry: owners[head] for entry, head in head_of.items()}, [remark] if unsure else []


def _from_receipts(receipts: list[File]) -> dict[str, str]:
    """A receipt begins "Name: Wei Li (li_wei)"."""
    users = {}
    for receipt in receipts:
        head = receipt.parts[-1].rpartition("_attempt_")[0]
        with suppress(Unreadable):
            match = re.match(r".*\((.+)\)\s*$", receipt.read().decode("utf-8", "replace"), re.MULTILINE)
            if match and head.endswith(f"_{match[1]}"):
                users[head] = match[1]
    return users


def _titles_that_leave(logins: Collection[str], heads: list[str]) -> set[str]:
    """The title after which most of the names are on the roster, unless another does as well."""
    cuts = [(head[: cut.start()], head[cut.end() :]) for head in heads for cut in re.finditer("_", head)]
    counts = Counter(title for title, user in cuts if user.casefold() in logins)
    # One hit alone may be the tail of a longer user name, unless every file has that title.
    best = {
        title
        for title, count in counts.items()
        if count == max(counts.values())
        and (count > 1 or all(head.startswith(f"{title}_") for head in heads))
    }
    return set() if any(a.startswith(f"{b}_") for a in best for b in best) else best

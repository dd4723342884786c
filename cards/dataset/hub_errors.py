"""The Hub client's failures, each as one sentence."""

import contextlib
from collections.abc import Iterator

from ...schemas.errors import InputError, SonosetError

SIGN_IN = "run `hf auth login`, or set HF_TOKEN"


@contextlib.contextmanager
def explained_hub_errors(subject: str) -> Iterator[None]:
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise InputError(f"{subject} is gated: ask for access, then {SIGN_IN}.") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"{subject} is neither a folder here nor a dataset on the Hub. "
            f"If it is private, {SIGN_IN}."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{subject}: the repository has no such tag.") from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        reason = " ".join((error.server_message or error.response.reason_phrase).split())
        advice = f" With a token that may do this, {SIGN_IN}." if status in (401, 403) else ""
        raise SonosetError(
            f"{subject}: the Hub answered {status}, {reason.rstrip('.')}.{advice}"
        ) from error
    except (
        httpx2.TransportError,
        errors.LocalEntryNotFoundError,
        errors.OfflineModeIsEnabled,
        errors.RevisionResolutionError,
    ) as error:
        raise SonosetError(
            f"{subject}: the Hub cannot be reached ({type(error.__cause__ or error).__name__})."
        ) from error

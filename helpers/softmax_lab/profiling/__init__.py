"""Why a kernel takes the time that it does."""

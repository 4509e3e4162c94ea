"""What the server accepts, and how long it waits. `docs/serving.md` states each figure."""

BODY_BYTES = 8 * 2**20
BODY_SECONDS = 20
RANK = 32
ROWS = 1024
QUEUED_ROWS = 8 * ROWS
HELD_BYTES = 8 * BODY_BYTES
ARRIVING_MESSAGES = 16  # over gRPC, whose size is known only once they are whole
RETRY_SECONDS = 1
ID_CHARACTERS = 256
UNWRITTEN_LOG_BYTES = 32 * 2**20

POLL_SECONDS = 1
# Less than the 30 seconds that Kubernetes leaves between SIGTERM and SIGKILL.
DRAIN_SECONDS = 25

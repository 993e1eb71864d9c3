# shellcheck shell=sh
# Sourced: sets STREAMING_CACHE, where downloads are kept for all checkouts.

# Root's home is closed to the unprivileged user who runs root's servers.
if [ "$(id -u)" = 0 ]; then
	: "${STREAMING_CACHE:=/var/cache/streaming-dev}"
else
	: "${STREAMING_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/streaming-dev}"
fi
export STREAMING_CACHE

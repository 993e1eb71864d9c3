/*
 * bytes.h
 *	  Borrowed bytes, and the small things that text formats do with them.
 */
#ifndef STREAMING_BYTES_H
#define STREAMING_BYTES_H

#include "mb/pg_wchar.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

#define ENCODING_HINT "Set the option \"encoding\", for example to 'windows-1252' or 'utf-16'."

/* Not terminated.  A null value has data == NULL. */
typedef struct Bytes
{
	const char *data;
	size_t length;
} Bytes;

static inline Bytes
bytes_of(const char *string)
{
	return (Bytes){string, strlen(string)};
}

/* Of a string in the database's encoding. */
static inline Bytes
bytes_in_utf8(const char *string)
{
	return bytes_of(pg_server_to_any(string, (int) strlen(string), PG_UTF8));
}

static inline Bytes
bytes_after(Bytes bytes, size_t count)
{
	return (Bytes){bytes.data + count, bytes.length - count};
}

static inline bool
bytes_start_with(Bytes bytes, Bytes prefix)
{
	return bytes.length >= prefix.length && memcmp(bytes.data, prefix.data, prefix.length) == 0;
}

static inline Bytes
bytes_skip_mark(Bytes text)
{
	Bytes mark = bytes_of(BYTE_ORDER_MARK);

	return bytes_start_with(text, mark) ? bytes_after(text, mark.length) : text;
}

/* Without the spaces and tabs at either end. */
static inline Bytes
bytes_trim(Bytes text)
{
	while (text.length > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
		text = bytes_after(text, 1);
	while (text.length > 0 &&
		   (text.data[text.length - 1] == ' ' || text.data[text.length - 1] == '\t'))
		text.length--;
	return text;
}

/* The index of the first CR or LF, or else the length. */
static inline size_t
bytes_line_length(Bytes text)
{
	/*
	 * In steps, so that a file with one kind of line end is not searched to its end for the other.
	 */
	for (size_t done = 0; done < text.length; done += 512)
	{
		const char *at = text.data + done;
		size_t step = Min(text.length - done, 512);
		const char *feed = memchr(at, '\n', step);
		const char *end = memchr(at, '\r', feed ? (size_t) (feed - at) : step);

		if (end || feed)
			return (end ? end : feed) - text.data;
	}
	return text.length;
}

/* Is it UTF-8 without a zero byte? */
static inline bool
bytes_are_text(Bytes text)
{
	return pg_encoding_verifymbstr(PG_UTF8, text.data, (int) text.length) == (int) text.length;
}

#endif

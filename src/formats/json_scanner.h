/*
 * json_scanner.h
 *	  Checks the syntax of a JSON object and says where its values are.
 *
 * This is the boundary between C and simdjson.  Nothing behind it calls the server or throws.
 */
#ifndef STREAMING_JSON_SCANNER_H
#define STREAMING_JSON_SCANNER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C"
{
#endif

/* The spare bytes that must follow any buffer given to the scanner. */
#define SCANNER_PADDING 128

#define SCANNER_MAX_DEPTH 1000

	typedef enum ScanResult
	{
		SCAN_OK,
		SCAN_NEEDS_NODES,
		SCAN_OUT_OF_MEMORY,
		SCAN_TOO_DEEP,
		SCAN_BAD_UTF8,
		SCAN_BAD_STRUCTURE,
		SCAN_BAD_VALUE,
		SCAN_UNCLOSED_STRING,
		SCAN_CONTROL_CHARACTER,
		SCAN_TRAILING_TEXT
	} ScanResult;

	/*
	 * A value, whose first byte tells its kind.  Nodes are in the order of the text, so the members
	 * of an object or array follow it, and the next sibling of a node is at node + node->span.
	 */
	typedef struct JsonNode
	{
		const char *text; /* as written, with any quotes or brackets */
		const char *key;  /* as written, between its quotes; not set outside an object */
		uint32_t length;
		uint32_t key_length;
		uint32_t span; /* itself and all its descendants */
	} JsonNode;

	typedef struct JsonScanner JsonScanner;

	/* Returns NULL if memory is short. */
	extern JsonScanner *json_scanner_create(void);
	extern void json_scanner_destroy(JsonScanner *scanner);

	/*
	 * The text starts with an opening brace, and text[length] is a zero byte.  Escapes in strings
	 * and the size of numbers are not judged here, so they do no harm in fields that nobody reads.
	 */
	extern ScanResult json_scanner_scan(JsonScanner *scanner, const char *text, size_t length,
										JsonNode *nodes, size_t max_nodes);

	/*
	 * Undoes the escapes of a string of the last scan, given what follows its opening quote.  The
	 * result is never longer than the original.  Returns its length, or -1 for an invalid escape.
	 */
	extern ptrdiff_t json_scanner_unescape(JsonScanner *scanner, const char *string, char *result);

	static inline bool
	json_is_space(char c)
	{
		return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
	}

#ifdef __cplusplus
}
#endif

#endif

/*
 * json_fuzz.c
 *		Any bytes, as binary JSON and as edits to it, are read or refused.
 */
#include "value_text.h"

/* What a caller that builds a tree relies on, whatever the bytes. */
static void
check_shape(const uint8_t *data, size_t size)
{
	uint64_t items_due[BINARY_JSON_MAX_DEPTH + 1] = {1};
	bool in_object[BINARY_JSON_MAX_DEPTH + 1] = {false};
	int depth = 0;
	size_t nitems = 0;
	JsonWalk walk;
	JsonItem item;
	Failure failure;

	json_walk_begin(&walk, data, size);
	while (depth >= 0 && json_walk_next(&walk, &item, &failure))
	{
		CHECK(++nitems <= size + 2);
		if (item.kind == JSON_ITEM_END || item.kind == JSON_ITEM_END_OBJECT ||
			item.kind == JSON_ITEM_END_ARRAY)
		{
			CHECK(items_due[depth] == 0);
			CHECK(in_object[depth] == (item.kind == JSON_ITEM_END_OBJECT));
			CHECK((depth-- == 0) == (item.kind == JSON_ITEM_END));
			continue;
		}

		CHECK((item.kind == JSON_ITEM_KEY) ==
			  (in_object[depth] && items_due[depth] % 2 == 0));
		CHECK(items_due[depth]-- > 0);
		if (item.kind == JSON_ITEM_BEGIN_OBJECT ||
			item.kind == JSON_ITEM_BEGIN_ARRAY)
		{
			CHECK(item.count < size);
			in_object[++depth] = item.kind == JSON_ITEM_BEGIN_OBJECT;
			items_due[depth] = (uint64_t) item.count << in_object[depth];
		}
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Output out;

	check_shape(data, size);
	output_open(&out);
	put_json(&out, data, size);
	put_json_edits(&out, data, size);
	output_close(&out);
	return 0;
}

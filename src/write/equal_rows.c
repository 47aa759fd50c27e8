/*
 * equal_rows.c
 *		Where the equal rows of a table without a key were last seen.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "write/equal_rows.h"

#define MAX_BYTES ((Size) 32 * 1024 * 1024)
#define MAX_STACK_ROWS (1024 * 1024)

struct EqualRows
{
	MemoryContext context;
	HTAB *stacks; /* NULL while there are none */
};

EqualRows *
equal_rows_create(void)
{
	EqualRows *rows = palloc0(sizeof(EqualRows));

	rows->context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc equal rows", ALLOCSET_DEFAULT_SIZES);
	return rows;
}

RowStack *
equal_rows_enter(EqualRows *rows, Datum hash)
{
	HASHCTL control = {.keysize = sizeof(Datum),
					   .entrysize = sizeof(RowStack),
					   .hcxt = rows->context};
	RowStack *stack;
	bool known;

	if (rows->stacks == NULL ||
		MemoryContextMemAllocated(rows->context, true) > MAX_BYTES)
	{
		MemoryContextReset(rows->context);
		rows->stacks = hash_create("mysql_cdc equal rows", 16, &control,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	stack = hash_search(rows->stacks, &hash, HASH_ENTER, &known);
	if (!known)
		*stack = (RowStack){.hash = hash, .all = rows};
	return stack;
}

RowStack *
equal_rows_find(EqualRows *rows, Datum hash)
{
	return hash_search(rows->stacks, &hash, HASH_FIND, NULL);
}

void
row_stack_push(RowStack *stack, RowAddress address)
{
	if (stack == NULL || stack->count == MAX_STACK_ROWS)
		return;
	if (stack->count == stack->room)
	{
		Size size;

		stack->room = Max(4, stack->room * 2);
		size = stack->room * sizeof(RowAddress);
		stack->addresses = stack->addresses
							   ? repalloc(stack->addresses, size)
							   : MemoryContextAlloc(stack->all->context, size);
	}
	stack->addresses[stack->count++] = address;
}

bool
row_stack_pop(RowStack *stack, RowAddress *address)
{
	if (stack == NULL || stack->count == 0)
		return false;
	*address = stack->addresses[--stack->count];
	return true;
}

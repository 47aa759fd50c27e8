/*
 * spooled_rows.c
 *		Taking whole results off the server before their rows are wanted.
 *
 * A query keeps its table locks until its last row has been sent.  Writing the
 * rows to a temporary file makes that independent of how fast they are used.
 * A row is stored as its cells, and then their data.
 */
#include "postgres.h"

#include "storage/buffile.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "client/internal.h"
#include "client/spooled_rows.h"

struct RowSpool
{
	MemoryContext context;
	MemoryContextCallback on_reset;
	BufFile *file; /* outlasts local transactions, as a copy's read does */
	int ncolumns;
	int64 rows;
	uint8 *data; /* of the row that was read last */
	Size capacity;
};

static void
close_file(void *arg)
{
	RowSpool *spool = arg;

	/* An exiting process closes its temporary files by itself. */
	if (!proc_exit_inprogress)
		BufFileClose(spool->file);
}

static RowSpool *
create_spool(Connection *connection)
{
	MemoryContext context = AllocSetContextCreate(
		connection->context, "mysql_cdc spooled rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	RowSpool *spool = palloc(sizeof(RowSpool));

	*spool = (RowSpool){.context = context,
						.on_reset = {close_file, spool},
						.file = BufFileCreateTemp(true),
						.ncolumns = connection->ncolumns,
						.data = palloc(BLCKSZ),
						.capacity = BLCKSZ};
	MemoryContextRegisterResetCallback(context, &spool->on_reset);
	MemoryContextSwitchTo(old);
	return spool;
}

static void
write_row(RowSpool *spool, Cell *cells)
{
	BufFileWrite(spool->file, cells, spool->ncolumns * sizeof(Cell));
	for (int i = 0; i < spool->ncolumns; i++)
		BufFileWrite(spool->file, unconstify(uint8 *, cells[i].data),
					 cells[i].length);
}

static void
seek(RowSpool *spool, int segment, off_t offset)
{
	if (BufFileSeek(spool->file, segment, offset, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not seek in temporary file"));
}

int
connection_spool_rows(Connection *connection)
{
	RowSpool *spool;
	int64 rows = 0;
	int segment;
	off_t offset;
	int error;

	if (connection->spool == NULL)
		connection->spool = create_spool(connection);
	spool = connection->spool;
	Assert(spool->ncolumns == connection->ncolumns);
	BufFileTell(spool->file, &segment, &offset);
	for (; connection_try_read_row(connection, &error); rows++)
		write_row(spool, connection->cells);
	if (error == 0)
		spool->rows += rows;
	else
		seek(spool, segment, offset);
	return error;
}

void
connection_play_spool(Connection *connection)
{
	seek(connection->spool, 0, 0);
	connection->ncolumns = connection->spool->ncolumns;
	connection->cells =
		repalloc(connection->cells, connection->ncolumns * sizeof(Cell));
	connection->plays_spool = true;
}

static void
read_exactly(RowSpool *spool, void *to, Size size)
{
	if (BufFileRead(spool->file, to, size) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from temporary file"));
}

/* Makes the next spooled row the current one.  False if none is left. */
bool
spooled_rows_next(Connection *connection)
{
	RowSpool *spool = connection->spool;
	Cell *cells = connection->cells;
	Size size = 0;

	if (spool->rows-- == 0)
	{
		connection_drop_spool(connection);
		return false;
	}
	read_exactly(spool, cells, spool->ncolumns * sizeof(Cell));
	for (int i = 0; i < spool->ncolumns; i++)
		size += cells[i].length + 1;
	if (size > spool->capacity)
	{
		spool->data = repalloc_huge(spool->data, size);
		spool->capacity = size;
	}

	/* As in the library's rows, a NUL follows each value. */
	size = 0;
	for (int i = 0; i < spool->ncolumns; i++)
	{
		if (cells[i].state == CELL_VALUE)
			cells[i].data = spool->data + size;
		read_exactly(spool, spool->data + size, cells[i].length);
		size += cells[i].length;
		spool->data[size++] = '\0';
	}
	return true;
}

void
connection_drop_spool(Connection *connection)
{
	if (connection->spool != NULL)
		MemoryContextDelete(connection->spool->context);
	connection->spool = NULL;
	connection->plays_spool = false;
}

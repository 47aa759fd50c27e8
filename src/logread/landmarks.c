/*
 * landmarks.c
 *		Boundaries that readers have passed, shared by all sessions.
 *
 * Only a scan from a known boundary proves that a byte is one too, and the
 * start of a file can be a gigabyte away.  Landmarks cut the scan short.
 *
 * They are kept in the slots of a sparse file, which unlike shared memory needs
 * no preloading, and unlike a table works on a standby.  It is only a cache:
 * there is no lock, a torn slot fails its checksum, a failed write is ignored,
 * and a landmark is used only once its anchor is found in the log.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/hashfn.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"

#include "logread/landmarks.h"

#define LANDMARK_FILE PG_STAT_TMP_DIR "/mysql_cdc_landmarks"
#define SLOT_COUNT 4096
#define SLOT_SIZE 8192

typedef struct SlotHeader
{
	uint64 checksum; /* of the rest of the header, and the GTID set */
	uint64 key;
	uint64 pos;
	int64 file_created;
	uint64 anchor_pos;
	uint32 anchor_digest;
	int32 gtids_size; /* with the NUL; 0 on a server without GTIDs */
} SlotHeader;

typedef struct Slot
{
	SlotHeader header;
	char gtids[SLOT_SIZE - sizeof(SlotHeader)];
} Slot;

/*
 * The key includes the database and the foreign server, so that a hostile MySQL
 * server cannot plant a landmark that another's readers would use.
 */
static uint64
file_key(LogSource *source, const char *file)
{
	char *name = psprintf("%u/%s/%s/%s", MyDatabaseId, source->name,
						  log_writer(source).identity, file);
	uint64 key = hash_bytes_extended((uint8 *) name, (int) strlen(name), 0);

	pfree(name);
	return key;
}

static off_t
slot_offset(uint64 key, uint64 segment)
{
	return (off_t) ((key + segment) % SLOT_COUNT) * SLOT_SIZE;
}

static size_t
slot_length(const Slot *slot)
{
	return sizeof(SlotHeader) + slot->header.gtids_size;
}

static uint64
slot_checksum(const Slot *slot)
{
	size_t skipped = offsetof(SlotHeader, key);

	return hash_bytes_extended((const uint8 *) slot + skipped,
							   (int) (slot_length(slot) - skipped), 0);
}

/* Returns false if the set is too long for a slot. */
static bool
fill_gtids(Slot *slot, const GtidSet *set)
{
	char *text = gtids_to_text(set);
	size_t size = strlcpy(slot->gtids, text, sizeof(slot->gtids)) + 1;

	pfree(text);
	slot->header.gtids_size = (int32) size;
	return size <= sizeof(slot->gtids);
}

void
landmark_remember(LogSource *source, const Boundary *boundary)
{
	uint64 segment = boundary->position.pos / LANDMARK_SPACING;
	Slot slot;
	int fd;

	if (segment == 0 || boundary->anchor.pos == 0 ||
		(boundary->logged == NULL && log_writer(source).has_gtids))
		return;

	slot.header = (SlotHeader){.key = file_key(source, boundary->position.file),
							   .pos = boundary->position.pos,
							   .file_created = boundary->file_created,
							   .anchor_pos = boundary->anchor.pos,
							   .anchor_digest = boundary->anchor.digest};
	if (boundary->logged != NULL && !fill_gtids(&slot, boundary->logged))
		return;
	slot.header.checksum = slot_checksum(&slot);

	fd = BasicOpenFile(LANDMARK_FILE, O_WRONLY | O_CREAT | PG_BINARY);
	if (fd < 0)
		return;
	if (pwrite(fd, &slot, slot_length(&slot),
			   slot_offset(slot.header.key, segment)) < 0)
		elog(DEBUG1, "could not write to file \"%s\": %m", LANDMARK_FILE);
	close(fd);
}

static bool
read_slot(int fd, uint64 key, uint64 segment, Slot *slot)
{
	ssize_t length = pread(fd, slot, sizeof(Slot), slot_offset(key, segment));

	return length >= (ssize_t) sizeof(SlotHeader) && slot->header.key == key &&
		   slot->header.pos / LANDMARK_SPACING == segment &&
		   slot->header.gtids_size >= 0 &&
		   slot_length(slot) <= (size_t) length &&
		   slot->header.checksum == slot_checksum(slot);
}

/* Finds the last landmark at or before "pos". */
static bool
find_slot(uint64 key, uint64 pos, Slot *slot)
{
	int fd = BasicOpenFile(LANDMARK_FILE, O_RDONLY | PG_BINARY);
	bool found = false;

	if (fd < 0)
		return false;
	for (uint64 segment = pos / LANDMARK_SPACING; segment > 0 && !found;
		 segment--)
		found = read_slot(fd, key, segment, slot) && slot->header.pos <= pos;
	close(fd);
	return found;
}

Boundary
landmark_before(LogSource *source, const Position *position)
{
	Boundary file_start = {.position = *position};
	SourceOffset landmark = {.position = *position};
	Slot slot;

	file_start.position.pos = BINLOG_FIRST_EVENT;
	if (position->pos < LANDMARK_SPACING ||
		!find_slot(file_key(source, position->file), position->pos, &slot))
		return file_start;

	landmark.position.pos = slot.header.pos;
	landmark.file_created = slot.header.file_created;
	landmark.anchor =
		(Anchor){slot.header.anchor_pos, slot.header.anchor_digest};
	landmark.gtid_set = slot.header.gtids_size > 0 ? slot.gtids : NULL;
	if (log_match(source, &landmark) != LOG_SAME)
		return file_start;
	return boundary_from_offset(source, &landmark);
}

/*
 * decimal.c
 *		DECIMAL values, as row images and binary JSON pack them.
 *
 * Counting away from the point, each nine digits are a big-endian word of four
 * bytes, and the digits left over at either end take as few bytes as they can.
 * So that the bytes sort, the first bit is flipped, and a negative number has
 * every bit flipped as well.
 */
#include "binlog/decimal.h"

#define WORD_DIGITS 9
#define WORD_SIZE 4
#define SIGN_BIT 0x80

/* The decimal digits in one of a Decimal's. */
#define GROUP_DIGITS 4

static const uint8_t word_sizes[WORD_DIGITS + 1] = {0, 1, 1, 2, 2,
													3, 3, 4, 4, 4};
static const uint32_t powers_of_ten[WORD_DIGITS + 1] = {
	1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

/* Turns words of nine digits into groups of four, from the left. */
typedef struct Regrouping
{
	const uint8_t *next;
	uint8_t flip; /* the bits to flip in the next byte */
	bool is_valid;
	uint32_t carry; /* digits that do not yet fill a group */
	int ncarried;
	Decimal *decimal;
} Regrouping;

static size_t
digits_size(int ndigits)
{
	return ndigits / WORD_DIGITS * WORD_SIZE +
		   word_sizes[ndigits % WORD_DIGITS];
}

size_t
decimal_size(int precision, int scale)
{
	if (precision > DECIMAL_MAX_DIGITS || scale < 0 || scale > precision)
		return 0;
	return digits_size(precision - scale) + digits_size(scale);
}

static inline void
add_group(Decimal *decimal, uint32_t group)
{
	if (group == 0 && decimal->ndigits == 0)
		decimal->weight--;
	else
		decimal->digits[decimal->ndigits++] = (int16_t) group;
}

static inline void
add_digits(Regrouping *state, uint32_t word, int ndigits)
{
	uint64_t number = (uint64_t) state->carry * powers_of_ten[ndigits] + word;
	int count = state->ncarried + ndigits;
	int ngroups = count / GROUP_DIGITS;

	state->ncarried = count % GROUP_DIGITS;
	state->carry = number % powers_of_ten[state->ncarried];
	number /= powers_of_ten[state->ncarried];

	if (ngroups >= 3)
		add_group(state->decimal, number / 100000000);
	if (ngroups >= 2)
		add_group(state->decimal, number / 10000 % 10000);
	if (ngroups >= 1)
		add_group(state->decimal, number % 10000);
}

static inline void
add_word(Regrouping *state, int ndigits)
{
	uint32_t word = 0;

	if (ndigits == 0)
		return;
	for (int i = 0; i < word_sizes[ndigits]; i++)
	{
		word = word << 8 | (*state->next++ ^ state->flip);
		state->flip = state->decimal->negative ? 0xff : 0;
	}
	state->is_valid &= word < powers_of_ten[ndigits];
	add_digits(state, word, ndigits);
}

/* The zeros that round so many digits up to whole groups. */
static int
group_padding(int ndigits)
{
	return (GROUP_DIGITS - ndigits % GROUP_DIGITS) % GROUP_DIGITS;
}

bool
decimal_decode(const uint8_t *data, size_t length, int precision, int scale,
			   Decimal *decimal)
{
	int whole = precision - scale;
	Regrouping state = {.next = data, .is_valid = true, .decimal = decimal};

	if (length == 0 || length != decimal_size(precision, scale))
		return false;

	decimal->negative = !(data[0] & SIGN_BIT);
	decimal->scale = scale;
	decimal->weight = (whole + group_padding(whole)) / GROUP_DIGITS - 1;
	decimal->ndigits = 0;
	state.flip = decimal->negative ? 0xff ^ SIGN_BIT : SIGN_BIT;
	state.ncarried = group_padding(whole);

	add_word(&state, whole % WORD_DIGITS);
	for (int i = whole / WORD_DIGITS + scale / WORD_DIGITS; i > 0; i--)
		add_word(&state, WORD_DIGITS);
	add_word(&state, scale % WORD_DIGITS);
	add_digits(&state, 0, group_padding(scale));

	while (decimal->ndigits > 0 && decimal->digits[decimal->ndigits - 1] == 0)
		decimal->ndigits--;
	if (decimal->ndigits == 0)
	{
		decimal->negative = false;
		decimal->weight = 0;
	}
	return state.is_valid;
}

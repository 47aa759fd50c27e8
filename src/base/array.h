/*
 * array.h
 *		PostgreSQL's lengthof(), for the plain C folders.
 */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif

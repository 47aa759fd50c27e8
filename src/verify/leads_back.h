/*
 * leads_back.h
 *		Whether a value of a type that the user has chosen is still the
 *		source's.
 */
#ifndef VERIFY_LEADS_BACK_H
#define VERIFY_LEADS_BACK_H

#include "target/binding.h"

/*
 * An SQL condition on two expressions: "local", of that type, and "source",
 * the column's reference_text() for its mapped type.
 */
extern char *leads_back_sql(const ConvertContext *context,
							const TableColumn *column, Oid type,
							const char *local, const char *source);

#endif

/*
 * foreign_options.h
 *		What stands here for the options of Flink CDC and Debezium.
 */
#ifndef COMMON_FOREIGN_OPTIONS_H
#define COMMON_FOREIGN_OPTIONS_H

/*
 * A hint for a name in lower case, with "_" for each "." and "-"; NULL if it is
 * not one of theirs.
 */
extern const char *foreign_option_hint(const char *name);

#endif

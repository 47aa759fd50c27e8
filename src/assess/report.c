/*
 * report.c
 *		The findings of assess(), with like ones in one row.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "utils/builtins.h"

#include "assess/report.h"
#include "common/attempt.h"
#include "common/compat.h"

typedef struct Finding
{
	Severity severity;
	const char *kind;
	const char *wording; /* what like findings share */
	const char *text;
	const char *fix;
	bool is_example; /* the text is that of the first of several errors */
	List *objects;
} Finding;

typedef struct Check
{
	void (*run)(void *arg);
	void *arg;
} Check;

static void
add_finding(Report *report, Finding new, const char *object)
{
	Finding *like = NULL;

	foreach_ptr(Finding, finding, report->findings)
	{
		if (finding->severity == new.severity &&
			strcmp(finding->kind, new.kind) == 0 &&
			strcmp(finding->wording, new.wording) == 0)
			like = finding;
	}
	if (like == NULL)
	{
		like = memcpy(palloc(sizeof(Finding)), &new, sizeof(Finding));
		report->findings = lappend(report->findings, like);
	}
	like->is_example |= strcmp(like->text, new.text) != 0;
	like->objects = lappend(like->objects, pstrdup(object));
	report->errors += new.severity == SEVERITY_ERROR;
}

void
report_add(Report *report, Severity severity, const char *kind,
		   const char *object, const char *finding, const char *fix)
{
	add_finding(report,
				(Finding){.severity = severity,
						  .kind = kind,
						  .wording = finding,
						  .text = finding,
						  .fix = fix},
				object);
}

void
report_error(void *arg, const char *kind, const char *object, ErrorData *error)
{
	Report *report = arg;

	if (error_is_transient(error->sqlerrcode))
		ReThrowError(error);

	/* The error may have come in the middle of a result. */
	if (connection_is_busy(source_connection(report->source)))
		source_disconnect(report->source);
	add_finding(
		report,
		(Finding){
			.severity = SEVERITY_ERROR,
			.kind = kind,
			.wording = error->message_id ? error->message_id : error->message,
			.text = error->detail
						? psprintf("%s.  %s", error->message, error->detail)
						: error->message,
			.fix = error->hint ? error->hint
							   : "Correct the options, or the target."},
		object);
}

static bool
run_and_undo(void *arg)
{
	Check *check = arg;

	check->run(check->arg);
	return false;
}

bool
report_attempt(Report *report, const char *kind, const char *object,
			   void (*check)(void *arg), void *arg)
{
	ErrorData *error = attempt_work(run_and_undo, &(Check){check, arg});

	if (error != NULL)
		report_error(report, kind, object, error);
	return error == NULL;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* Sorted, and each once: two checks may have met the same fault. */
static List *
distinct_names(List *names)
{
	List *distinct = NIL;

	list_sort(names, compare_names);
	foreach_ptr(char, name, names)
	{
		if (distinct == NIL || strcmp(llast(distinct), name) != 0)
			distinct = lappend(distinct, name);
	}
	return distinct;
}

static void
return_finding(const Finding *finding, ReturnSetInfo *result)
{
	static const char *const severities[] = {"error", "warning", "info"};
	List *objects = distinct_names(finding->objects);
	Datum values[] = {
		CStringGetTextDatum(severities[finding->severity]),
		CStringGetTextDatum(finding->kind),
		CStringGetTextDatum(psprintf(
			"%s%s", finding->is_example ? "For example: " : "", finding->text)),
		CStringGetTextDatum(finding->fix ? finding->fix : ""),
		Int64GetDatum(list_length(objects)),
		PointerGetDatum(strlist_to_textarray(objects))};
	bool nulls[lengthof(values)] = {[3] = finding->fix == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

void
report_return(const Report *report, ReturnSetInfo *result)
{
	for (Severity severity = 0; severity < SEVERITIES; severity++)
	{
		foreach_ptr(Finding, finding, report->findings)
		{
			if (finding->severity == severity)
				return_finding(finding, result);
		}
	}
}

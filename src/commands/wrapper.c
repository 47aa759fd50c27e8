/*
 * wrapper.c
 *		The foreign data wrapper's handler and validator.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"

#include "catalog/server.h"
#include "fdw/import.h"
#include "fdw/scan.h"
#include "fdw/table_options.h"
#include "feed/read_options.h"

PG_FUNCTION_INFO_V1(mysql_cdc_handler);
PG_FUNCTION_INFO_V1(mysql_cdc_validator);

Datum
mysql_cdc_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	routine->GetForeignRelSize = scan_estimate_size;
	routine->GetForeignPaths = scan_add_paths;
	routine->GetForeignPlan = scan_make_plan;
	routine->BeginForeignScan = scan_begin;
	routine->IterateForeignScan = scan_iterate;
	routine->ReScanForeignScan = scan_restart;
	routine->EndForeignScan = scan_end;
	routine->ExplainForeignScan = scan_explain;
	routine->ImportForeignSchema = import_schema;
	PG_RETURN_POINTER(routine);
}

Datum
mysql_cdc_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));

	switch (PG_GETARG_OID(1))
	{
		case ForeignServerRelationId:
			server_options_validate(options);
			break;
		case UserMappingRelationId:
			user_mapping_options_validate(options);
			break;
		case ForeignTableRelationId:
			parse_table_options(options, "table");
			break;
		case AttributeRelationId:
			parse_column_options(options, "column");
			break;
		default:
			CHECK_OPTIONS(options, NULL);
	}
	PG_RETURN_VOID();
}

import java.io.IOException;
import java.util.Properties;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.Collector;

/**
 * A Flink job in a cluster of one process, with the properties on standard input. "source" and
 * "sink" create tables of those names, and the others configure Flink. Without a sink it counts
 * the changes up to a row with a negative id, and prints how many they are.
 */
public final class Pipeline {
    private Pipeline() {}

    private static final class Counter implements FlatMapFunction<Row, Long> {
        private static final long serialVersionUID = 1;
        private long count;

        @Override
        public void flatMap(Row row, Collector<Long> out) {
            if ((Integer) row.getField(0) < 0) {
                out.collect(count);
            } else if (row.getKind() != RowKind.UPDATE_BEFORE) {
                count++;
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        Properties properties = read();
        String source = (String) properties.remove("source");
        String sink = (String) properties.remove("sink");
        Configuration configuration = new Configuration();
        properties.forEach((key, value) -> configuration.setString((String) key, (String) value));
        StreamExecutionEnvironment streams =
            StreamExecutionEnvironment.getExecutionEnvironment(configuration);
        StreamTableEnvironment tables = StreamTableEnvironment.create(streams);

        tables.executeSql(source);
        if (sink == null) {
            tables.toChangelogStream(tables.from("source")).flatMap(new Counter()).print();
            streams.execute();
        } else {
            tables.executeSql(sink);
            tables.executeSql("INSERT INTO sink SELECT * FROM source").await();
        }
    }

    private static Properties read() throws IOException {
        Properties properties = new Properties();
        properties.load(System.in);
        return properties;
    }
}

import io.debezium.connector.jdbc.JdbcSinkConnectorTask;
import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.MemoryOffsetBackingStore;

/**
 * Debezium's MySQL connector, with the properties on standard input. Those that begin with
 * "sink." are for its JDBC sink, which gets the records with no Kafka in between. Without a sink
 * it counts the changes up to a row with a negative id, and prints how many they are.
 */
public final class Pipeline {
    private static final Properties PROPERTIES = new Properties();
    private static JdbcSinkConnectorTask sink;
    private static long count;

    private Pipeline() {}

    /** Answers with the property "start", as if an earlier run had stopped there. */
    public static final class StartOffset extends MemoryOffsetBackingStore {
        @Override
        public Future<Map<ByteBuffer, ByteBuffer>> get(Collection<ByteBuffer> keys) {
            String start = PROPERTIES.getProperty("start");
            Map<ByteBuffer, ByteBuffer> offsets = new HashMap<>();
            keys.forEach(key -> offsets.put(key,
                start == null ? null : ByteBuffer.wrap(start.getBytes(StandardCharsets.UTF_8))));
            return CompletableFuture.completedFuture(offsets);
        }

        @Override
        public Set<Map<String, Object>> connectorPartitions(String connector) {
            return Set.of();
        }
    }

    private static void take(List<ChangeEvent<SourceRecord, SourceRecord>> events) {
        List<SinkRecord> records = new ArrayList<>();
        for (ChangeEvent<SourceRecord, SourceRecord> event : events) {
            SourceRecord record = event.value();
            if (sink != null) {
                records.add(new SinkRecord(record.topic(), 0, record.keySchema(), record.key(),
                    record.valueSchema(), record.value(), count));
            } else if (((Struct) record.key()).getInt32("id") < 0) {
                System.out.println(count);
            }
            count++;
        }
        if (sink != null) {
            sink.put(records);
        }
    }

    public static void main(String[] arguments) throws IOException {
        PROPERTIES.load(System.in);
        Map<String, String> settings = new HashMap<>();
        for (String name : PROPERTIES.stringPropertyNames()) {
            if (name.startsWith("sink.")) {
                settings.put(name.substring("sink.".length()), PROPERTIES.getProperty(name));
            }
        }
        if (!settings.isEmpty()) {
            sink = new JdbcSinkConnectorTask();
            sink.start(settings);
        }
        DebeziumEngine.create(Connect.class)
            .using(PROPERTIES)
            .notifying((events, committer) -> {
                take(events);
                committer.markBatchFinished();
            })
            .using((success, message, error) -> {
                System.err.println(message);
                Runtime.getRuntime().halt(1);
            })
            .build()
            .run();
    }
}

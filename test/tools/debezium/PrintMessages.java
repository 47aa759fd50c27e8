import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.IOException;
import java.util.Properties;
import java.util.stream.Collectors;

/** Runs Debezium with the properties on standard input, and prints a line for each message. */
public final class PrintMessages {
    private PrintMessages() {}

    public static void main(String[] arguments) throws IOException {
        Properties properties = new Properties();
        properties.load(System.in);
        DebeziumEngine.create(Json.class, Json.class, Json.class)
            .using(properties)
            .notifying(message -> System.out.printf("%s\t%s\t%s\t{%s}%n",
                message.destination(), message.key(), message.value(),
                message.headers().stream()
                    .map(header -> "\"" + header.getKey() + "\": " + header.getValue())
                    .collect(Collectors.joining(", "))))
            .using((success, message, error) -> {
                System.err.println(message);
                Runtime.getRuntime().halt(1);
            })
            .build()
            .run();
    }
}

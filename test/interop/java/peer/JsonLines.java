package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.TypeAdapter;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonWriter;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.Base64;
import java.util.function.Function;

/** JSON lines on standard input and output, with bytes and times as Go writes them. */
public final class JsonLines {
  private final Gson gson = new GsonBuilder()
      .disableHtmlEscaping()
      .registerTypeAdapter(byte[].class, asText(Base64.getEncoder()::encodeToString, Base64.getDecoder()::decode))
      .registerTypeAdapter(Instant.class, asText(Instant::toString, text -> OffsetDateTime.parse(text).toInstant()))
      .create();
  private final BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private final PrintStream out = System.out;

  /** Takes standard output for itself: whatever else is printed goes to standard error. */
  public JsonLines() {
    System.setOut(System.err);
  }

  /** Returns the next line, or null at the end of input. */
  public <T> T read(Class<T> type) throws IOException {
    String line = in.readLine();
    return line == null ? null : gson.fromJson(line, type);
  }

  /** Writes one line. Any thread may call it. */
  public synchronized void write(Object value) {
    out.writeBytes((gson.toJson(value) + "\n").getBytes(UTF_8));
    out.flush();
  }

  private static <T> TypeAdapter<T> asText(Function<T, String> format, Function<String, T> parse) {
    return new TypeAdapter<T>() {
      @Override
      public void write(JsonWriter json, T value) throws IOException {
        json.value(format.apply(value));
      }

      @Override
      public T read(JsonReader json) throws IOException {
        return parse.apply(json.nextString());
      }
    }.nullSafe();
  }
}

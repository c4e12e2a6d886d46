package peer;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * Drives the official Java client for internal/peer. Each line of input is a request, which runs on
 * its own thread. It leads to any number of messages and one outcome, all marked with its id.
 */
public final class Main {
  enum Operation {
    READ_ALL, QUERY, DECODE_TRACE, START_CONSUMER, START_PRODUCER, SEND, SEND_IN_TRANSACTION, REQUEST, CLOSE
  }

  /** {@code handle} is the id of the request that started the consumer or producer meant. */
  record Request(int id, Operation operation, int handle, Target target, String topic, String key,
      Subscriber.Config consumer, Sender.Config producer, Sender.Mode mode, List<Payload> messages,
      Sender.Decision decision, int timeoutMillis) {}

  record Event(int id, Received received, Result result, String error) {}

  record Result(List<Sent> sent, Payload reply, List<Trace> traces) {}

  private final JsonLines lines = new JsonLines();
  private final Map<Integer, AutoCloseable> handles = new ConcurrentHashMap<>();

  public static void main(String[] args) throws IOException {
    new Main().serve();
    Runtime.getRuntime().halt(0); // The client's threads would keep the JVM alive.
  }

  private void serve() throws IOException {
    while (true) {
      Request request = lines.read(Request.class);
      if (request == null) {
        return;
      }
      new Thread(() -> answer(request)).start();
    }
  }

  private void answer(Request request) {
    try {
      lines.write(new Event(request.id(), null, perform(request), null));
    } catch (Throwable failure) {
      StringBuilder text = new StringBuilder(failure.toString());
      for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
        text.append("\ncaused by ").append(cause);
      }
      lines.write(new Event(request.id(), null, null, text.toString()));
    }
  }

  /** Returns the result of a request, or null if its operation has none. */
  private Result perform(Request r) throws Exception {
    Consumer<Received> report = message -> lines.write(new Event(r.id(), message, null, null));
    switch (r.operation()) {
      case READ_ALL -> TopicReader.readAll(r.target(), r.topic(), report);
      case QUERY -> TopicReader.query(r.target(), r.topic(), r.key(), report);
      case DECODE_TRACE -> {
        return new Result(null, null, Trace.decode(r.messages().get(0).body()));
      }
      case START_CONSUMER -> handles.put(r.id(), Subscriber.start(r.target(), r.consumer(), report));
      case START_PRODUCER -> handles.put(r.id(), new Sender(r.target(), r.producer(), r.timeoutMillis(), report));
      case SEND -> {
        return new Result(sender(r).send(r.mode(), r.messages()), null, null);
      }
      case SEND_IN_TRANSACTION -> {
        return new Result(List.of(sender(r).sendInTransaction(r.messages().get(0), r.decision())), null, null);
      }
      case REQUEST -> {
        return new Result(null, sender(r).request(r.messages().get(0), r.timeoutMillis()), null);
      }
      case CLOSE -> {
        AutoCloseable handle = handles.remove(r.handle());
        if (handle != null) {
          handle.close();
        }
      }
    }
    return null;
  }

  private Sender sender(Request request) {
    if (handles.get(request.handle()) instanceof Sender sender) {
      return sender;
    }
    throw new IllegalStateException("the producer is closed");
  }
}

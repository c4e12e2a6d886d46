package failover;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import peer.JsonLines;

/**
 * A producer with default settings, for the failover suite. Its arguments are a nameserver and a
 * topic. It sends a message for each line of input, and writes a line for each outcome.
 */
public final class Main {
  record Request(String body, boolean async) {}

  record Outcome(String body, String error) {}

  public static void main(String[] args) throws Exception {
    JsonLines lines = new JsonLines();
    DefaultMQProducer producer = new DefaultMQProducer("failover-java");
    producer.setNamesrvAddr(args[0]);
    producer.start();

    ExecutorService callers = Executors.newCachedThreadPool();
    for (Request request; (request = lines.read(Request.class)) != null; ) {
      Message message = new Message(args[1], request.body().getBytes(UTF_8));
      Reporter reporter = new Reporter(lines, request.body());
      if (request.async()) {
        reporter.guard(() -> producer.send(message, reporter));
      } else {
        callers.execute(() -> reporter.guard(() -> reporter.onSuccess(producer.send(message))));
      }
    }
    Runtime.getRuntime().halt(0); // The client's threads would keep the JVM alive.
  }

  private interface Send {
    void run() throws Exception;
  }

  private record Reporter(JsonLines lines, String body) implements SendCallback {
    void guard(Send send) {
      try {
        send.run();
      } catch (Exception failure) {
        onException(failure);
      }
    }

    @Override
    public void onSuccess(SendResult result) {
      lines.write(new Outcome(body, null));
    }

    @Override
    public void onException(Throwable failure) {
      lines.write(new Outcome(body, failure.toString()));
    }
  }
}

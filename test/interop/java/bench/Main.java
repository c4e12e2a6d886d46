package bench;

import java.io.IOException;
import peer.JsonLines;

/** Runs the official Java client for the benchmark, with the dialog of internal/contender. */
public final class Main {
  enum Operation { OPEN, RUN, CLOSE }

  record Setup(boolean autoBatch) {}

  record Order(Operation operation, Setup setup, Work work, long duration) {}

  record Reply(Turn.Measurement measurement, String error) {}

  private Driver driver;

  public static void main(String[] args) throws IOException {
    JsonLines lines = new JsonLines();
    Main main = new Main();
    for (Order order = lines.read(Order.class); order != null; order = lines.read(Order.class)) {
      lines.write(main.obey(order));
    }
    Runtime.getRuntime().halt(0); // The client's threads would keep the JVM alive.
  }

  private Reply obey(Order order) {
    try {
      switch (order.operation()) {
        case OPEN -> driver = new Driver(order.work(), order.setup().autoBatch());
        case RUN -> {
          Turn turn = new Turn(order.duration());
          driver.drive(turn);
          return new Reply(turn.finish(), null);
        }
        case CLOSE -> driver.close();
      }
      return new Reply(null, null);
    } catch (Exception failure) {
      return new Reply(null, failure.toString());
    }
  }
}

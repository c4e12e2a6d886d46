package bench;

import java.util.List;
import org.apache.rocketmq.common.message.Message;

/** See Work in internal/load. */
record Work(String nameServer, List<String> topics, List<byte[]> bodies, Mode mode, int inFlight, int rate,
    String accessKey, String secretKey, byte[] certPem) {
  enum Mode { ASYNC, SYNC }

  Message message(int n) {
    return new Message(topics.get(n % topics.size()), bodies.get(n % bodies.size()));
  }
}

package peer;

import java.util.TreeSet;
import java.util.function.Consumer;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.common.message.MessageQueue;

/** Reads a topic from start to end, or by its index. */
@SuppressWarnings("deprecation") // No other consumer says when a queue has no more.
final class TopicReader {
  private TopicReader() {}

  /** Reports each message, queue by queue in the order of offsets. */
  static void readAll(Target target, String topic, Consumer<Received> report) throws Exception {
    DefaultMQPullConsumer consumer = target.aim(new DefaultMQPullConsumer("peer-reader", target.signer()));
    consumer.start();
    try {
      for (MessageQueue queue : new TreeSet<>(consumer.fetchSubscribeMessageQueues(topic))) {
        PullResult result = consumer.pull(queue, "*", 0, 32);
        while (result.getPullStatus() != PullStatus.NO_NEW_MSG) {
          if (result.getPullStatus() == PullStatus.FOUND) {
            result.getMsgFoundList().stream().map(Received::of).forEach(report);
          }
          result = consumer.pull(queue, "*", result.getNextBeginOffset(), 32);
        }
      }
    } finally {
      consumer.shutdown();
    }
  }

  /** Reports the messages that have the key, and throws if there is none. */
  static void query(Target target, String topic, String key, Consumer<Received> report) throws Exception {
    DefaultMQPullConsumer consumer = target.aim(new DefaultMQPullConsumer("peer-reader", target.signer()));
    consumer.start();
    try {
      consumer.queryMessage(topic, key, 64, 0, Long.MAX_VALUE).getMessageList().stream().map(Received::of).forEach(report);
    } finally {
      consumer.shutdown();
    }
  }
}

package peer;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;

/** A broker's acknowledgement of one message. */
record Sent(String id, String offsetId, Queue queue, long offset) {
  /** Throws unless the status is SEND_OK. */
  static Sent of(SendResult result) {
    if (result.getSendStatus() != SendStatus.SEND_OK) {
      throw new IllegalStateException("send status " + result.getSendStatus());
    }
    Queue queue = new Queue(result.getMessageQueue().getBrokerName(), result.getMessageQueue().getQueueId());
    return new Sent(result.getMsgId(), result.getOffsetMsgId(), queue, result.getQueueOffset());
  }

  /** Splits the acknowledgement of a batch into one per message. */
  List<Sent> split() {
    String[] ids = id.split(",");
    String[] offsetIds = offsetId.split(",");
    return IntStream.range(0, ids.length).mapToObj(i -> new Sent(ids[i], offsetIds[i], queue, offset + i)).toList();
  }
}

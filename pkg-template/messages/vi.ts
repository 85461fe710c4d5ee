// Vietnamese, model-written. en.ts has the originals, and keys.ts explains the placeholders.

import type { Buttons, Sentences } from "./keys.js";

export const vi: Sentences = {
  action: "yêu cầu của bạn",

  "reason.invalid_request": "Thông tin bị thiếu hoặc sai.",
  "reason.auth": "Bạn chưa đăng nhập.",
  "reason.forbidden": "Bạn không có quyền.",
  "reason.not_found": "Không tìm thấy nội dung bạn cần.",
  "reason.conflict": "Có xung đột với một thay đổi khác.",
  "reason.key_conflict": "Một bản với thông tin khác đã được gửi trước đó.",
  "reason.quota_exhausted": "Tài khoản đã hết số dư hoặc hạn mức.",
  "reason.rate_limited": "Có quá nhiều yêu cầu.",
  "reason.overloaded": "Dịch vụ đang quá tải.",
  "reason.server_error": "Máy chủ gặp lỗi.",
  "reason.network": "Kết nối bị lỗi.",
  "reason.timeout": "Máy chủ phản hồi quá lâu.",
  "reason.incomplete": "Câu trả lời bị ngắt giữa chừng.",
  "reason.rejected": "Máy chủ đã từ chối.",
  "reason.too_large": "Dữ liệu quá lớn.",
  "reason.circuit_open": "Dịch vụ lỗi liên tục nên các yêu cầu bị tạm dừng.",
  "reason.queue_full": "Có quá nhiều yêu cầu đang chờ.",
  "reason.expired": "Đã chờ quá lâu.",
  "reason.superseded": "Đã có bản mới hơn thay thế.",
  "reason.redirected": "Máy chủ đã chuyển sang trang khác.",
  "reason.not_event_stream": "Câu trả lời sai định dạng.",
  "reason.other": "Đã xảy ra lỗi.",

  "phase.waiting": "Đang chờ gửi {action}.",
  "phase.sending": "Đang gửi {action}.",
  "phase.backoff": "Đang thử lại.",
  "phase.checking": "Đang kiểm tra xem {action} đã thành công chưa.",
  "phase.streaming": "Đang nhận câu trả lời.",
  "phase.reconnecting": "Mất kết nối. Đang kết nối lại.",
  "phase.accepted": "Máy chủ vẫn đang xử lý {action}. Đừng gửi lại.",
  "phase.queued": "Đã lưu {action} và sẽ tiếp tục thử.",
  "phase.offline": "Bạn đang mất mạng. Đã lưu {action} và sẽ tiếp tục khi có mạng.",
  "phase.other": "Vẫn đang xử lý {action}.",
  progress: "Đã xong {percent}%.",

  "state.succeeded": "{Action} đã thành công.",
  "state.failed": "{Action} không thành công.",
  "state.unknown": "Chưa xác nhận được {action}.",
  "state.cancelled": "{Action} đã bị hủy.",

  "next.fix_request": "Hãy kiểm tra thông tin rồi gửi lại.",
  "next.sign_in": "Hãy đăng nhập rồi thử lại.",
  "next.check_billing": "Hãy kiểm tra gói dịch vụ và thanh toán.",
  "next.try_later": "Hãy thử lại sau.",
  "next.check_status": "Đừng gửi lại lúc này.",
  "next.regenerate": "Hãy yêu cầu câu trả lời mới.",

  "countdown.waiting": "Sẽ gửi {action} sau {wait}.",
  "countdown.backoff": "Sẽ thử lại sau {wait}.",
  "countdown.queued": "Đã lưu {action} và sẽ thử lại sau {wait}.",
  "countdown.try_later": "Hãy thử lại sau {wait}.",
  "countdown.over": "Bạn có thể thử lại ngay.",

  "wait.seconds": "{n} giây",
  "wait.minutes": "{n} phút",
  "wait.hours": "{n} giờ",
  "wait.days": "{n} ngày",
};

export const viButtons: Buttons = {
  "button.fix_request": "Chỉnh sửa",
  "button.sign_in": "Đăng nhập",
  "button.check_billing": "Kiểm tra thanh toán",
  "button.try_later": "Thử lại",
  "button.check_status": "Kiểm tra trạng thái",
  "button.regenerate": "Tạo lại",
  "label.progress": "Tiến độ",
};

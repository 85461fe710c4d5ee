// The page's own text, in English, Vietnamese and Thai; the last two are model-written. Statuses come from the package.

const LANGUAGES = ["en", "vi", "th"];

/** @type {Record<string, [en: string, vi: string, th: string]>} */
const STRINGS = {
  lead: [
    "Pick a fault, and send the same request two ways.",
    "Chọn một lỗi rồi gửi cùng một yêu cầu theo hai cách.",
    "เลือกข้อขัดข้อง แล้วส่งคำขอเดียวกันสองวิธี",
  ],
  language: ["Language", "Ngôn ngữ", "ภาษา"],
  kind: ["App", "Ứng dụng", "แอป"],
  "kind.booking": ["Booking", "Đặt phòng", "จองห้อง"],
  "kind.chat": ["Chat", "Trò chuyện", "แชต"],
  guest: ["Guest", "Khách", "ผู้เข้าพัก"],
  room: ["Room", "Phòng", "ห้อง"],
  prompt: ["Message", "Tin nhắn", "ข้อความ"],
  "send.booking": ["Book", "Đặt phòng", "จอง"],
  "send.chat": ["Send", "Gửi", "ส่ง"],
  "action.booking": ["your booking", "đơn đặt phòng của bạn", "การจองของคุณ"],
  "action.chat": ["your message", "tin nhắn của bạn", "ข้อความของคุณ"],

  fault: ["Fault", "Lỗi", "ข้อขัดข้อง"],
  "fault.none": ["None", "Không có", "ไม่มี"],
  "fault.input": ["Bad input", "Dữ liệu sai", "ข้อมูลผิด"],
  "fault.rate": ["Rate limit", "Giới hạn tần suất", "จำกัดอัตรา"],
  "fault.quota": ["Spent quota", "Hết hạn mức", "โควตาหมด"],
  "fault.outage": ["Outage", "Ngừng dịch vụ", "ระบบล่ม"],
  "fault.silent": ["Saved but unanswered", "Đã lưu nhưng không trả lời", "บันทึกแล้วแต่ไม่ตอบ"],
  "fault.cut": ["Cut stream", "Luồng bị ngắt", "สตรีมขาด"],
  "fault.offline": ["Offline", "Mất mạng", "ออฟไลน์"],
  "about.none": ["The server works.", "Máy chủ hoạt động bình thường.", "เซิร์ฟเวอร์ทำงานปกติ"],
  "about.input": ["The server answers 400.", "Máy chủ trả về 400.", "เซิร์ฟเวอร์ตอบ 400"],
  "about.rate": [
    "The server answers 429 with Retry-After for 4 s.",
    "Máy chủ trả về 429 kèm Retry-After trong 4 giây.",
    "เซิร์ฟเวอร์ตอบ 429 พร้อม Retry-After นาน 4 วินาที",
  ],
  "about.quota": [
    "The server answers 429 with insufficient_quota.",
    "Máy chủ trả về 429 kèm insufficient_quota.",
    "เซิร์ฟเวอร์ตอบ 429 พร้อม insufficient_quota",
  ],
  "about.outage": [
    "A gateway answers 502 to everything for 8 s.",
    "Cổng trung gian trả về 502 cho mọi yêu cầu trong 8 giây.",
    "เกตเวย์ตอบ 502 ทุกคำขอนาน 8 วินาที",
  ],
  "about.silent": [
    "The server does the work and never answers.",
    "Máy chủ xử lý xong nhưng không trả lời.",
    "เซิร์ฟเวอร์ทำงานเสร็จแต่ไม่ตอบกลับ",
  ],
  "about.cut": ["The first answer stops part way.", "Câu trả lời đầu tiên bị ngắt giữa chừng.", "คำตอบแรกขาดกลางคัน"],
  "about.offline": [
    "The page acts as if it had no network for 4 s.",
    "Trang giả lập mất mạng trong 4 giây.",
    "หน้านี้จำลองการออฟไลน์นาน 4 วินาที",
  ],

  naive: ["A naive retry loop", "Vòng lặp thử lại đơn giản", "ลูปลองใหม่แบบง่าย"],
  "naive.loading": ["Loading…", "Đang tải…", "กำลังโหลด…"],
  "naive.done": ["Done.", "Xong.", "เสร็จแล้ว"],
  "naive.booking": ["Server busy. Please try again.", "Máy chủ bận. Hãy thử lại.", "เซิร์ฟเวอร์ไม่ว่าง โปรดลองอีกครั้ง"],
  "naive.chat": ["AI busy. Please try again.", "AI đang bận. Hãy thử lại.", "AI ไม่ว่าง โปรดลองอีกครั้ง"],
  reads: ["What the person reads", "Người dùng đọc được gì", "สิ่งที่ผู้ใช้เห็น"],
  idle: ["Nothing sent yet.", "Chưa gửi gì.", "ยังไม่ได้ส่ง"],
  hint: [
    "A real app would open its billing page here.",
    "Ứng dụng thật sẽ mở trang thanh toán ở đây.",
    "แอปจริงจะเปิดหน้าการชำระเงินตรงนี้",
  ],

  timeline: ["Attempts and waits", "Các lần gửi và chờ", "การส่งและการรอ"],
  deadline: ["deadline, 8 s", "hạn chót, 8 s", "กำหนดเวลา 8 s"],
  "step.sending": ["Attempt", "Lần", "ครั้งที่"],
  "step.unanswered": ["no answer", "không trả lời", "ไม่ตอบ"],
  "step.backoff": ["Wait", "Chờ", "รอ"],
  "step.waiting": ["Wait", "Chờ", "รอ"],
  "step.checking": ["Look-up", "Tra cứu", "ตรวจสอบ"],
  "step.streaming": ["Stream", "Nhận luồng", "รับสตรีม"],
  "step.accepted": ["Accepted", "Đã nhận", "รับแล้ว"],
  "step.queued": ["Queued", "Trong hàng đợi", "อยู่ในคิว"],
  "step.offline": ["Offline", "Mất mạng", "ออฟไลน์"],

  ledger: ["What the server counted", "Máy chủ ghi nhận", "สิ่งที่เซิร์ฟเวอร์นับได้"],
  calls: ["Calls", "Lượt gọi", "การเรียก"],
  lookups: ["Look-ups", "Lượt tra cứu", "การตรวจสอบ"],
  "applied.booking": ["Bookings", "Đơn đặt phòng", "การจอง"],
  "applied.chat": ["Answers billed", "Lượt tính phí", "คำตอบที่คิดเงิน"],
};

/** @type {(key: string) => string} */
export const text = (key) => STRINGS[key][LANGUAGES.indexOf(document.documentElement.lang)];

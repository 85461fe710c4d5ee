// Thai, model-written. en.ts has the originals, and keys.ts explains the placeholders. A space ends a sentence.

import type { Buttons, Sentences } from "./keys.js";

export const th: Sentences = {
  action: "คำขอของคุณ",

  "reason.invalid_request": "ข้อมูลไม่ครบหรือไม่ถูกต้อง",
  "reason.auth": "คุณยังไม่ได้เข้าสู่ระบบ",
  "reason.forbidden": "คุณไม่มีสิทธิ์",
  "reason.not_found": "ไม่พบสิ่งที่คุณต้องการ",
  "reason.conflict": "ขัดแย้งกับการเปลี่ยนแปลงอื่น",
  "reason.key_conflict": "เคยส่งไปแล้วด้วยข้อมูลอื่น",
  "reason.quota_exhausted": "เครดิตหรือโควตาของบัญชีหมดแล้ว",
  "reason.rate_limited": "มีคำขอมากเกินไป",
  "reason.overloaded": "ระบบมีผู้ใช้งานหนาแน่น",
  "reason.server_error": "เซิร์ฟเวอร์เกิดข้อผิดพลาด",
  "reason.network": "การเชื่อมต่อล้มเหลว",
  "reason.timeout": "เซิร์ฟเวอร์ตอบช้าเกินไป",
  "reason.incomplete": "คำตอบขาดหายกลางคัน",
  "reason.rejected": "เซิร์ฟเวอร์ปฏิเสธ",
  "reason.too_large": "ข้อมูลมีขนาดใหญ่เกินไป",
  "reason.circuit_open": "ระบบขัดข้องต่อเนื่อง จึงหยุดส่งชั่วคราว",
  "reason.queue_full": "มีคำขอรออยู่มากเกินไป",
  "reason.expired": "รอนานเกินไป",
  "reason.superseded": "มีรายการใหม่กว่ามาแทนแล้ว",
  "reason.redirected": "เซิร์ฟเวอร์พาไปยังหน้าอื่น",
  "reason.not_event_stream": "รูปแบบคำตอบไม่ถูกต้อง",
  "reason.other": "เกิดข้อผิดพลาด",

  "phase.waiting": "กำลังรอส่ง{action}",
  "phase.sending": "กำลังส่ง{action}",
  "phase.backoff": "กำลังลองอีกครั้ง",
  "phase.checking": "กำลังตรวจสอบว่า{action}สำเร็จหรือไม่",
  "phase.streaming": "กำลังรับคำตอบ",
  "phase.reconnecting": "การเชื่อมต่อขาดหาย กำลังเชื่อมต่อใหม่",
  "phase.accepted": "เซิร์ฟเวอร์ยังดำเนินการกับ{action}อยู่ อย่าส่งซ้ำ",
  "phase.queued": "บันทึก{action}แล้ว และจะลองต่อไป",
  "phase.offline": "คุณออฟไลน์อยู่ บันทึก{action}แล้ว และจะดำเนินการต่อเมื่อออนไลน์",
  "phase.other": "ยังดำเนินการกับ{action}อยู่",
  progress: "เสร็จแล้ว {percent}%",

  "state.succeeded": "{action}สำเร็จแล้ว",
  "state.failed": "{action}ไม่สำเร็จ",
  "state.unknown": "ยังยืนยัน{action}ไม่ได้",
  "state.cancelled": "ยกเลิก{action}แล้ว",

  "next.fix_request": "โปรดตรวจสอบข้อมูลแล้วส่งอีกครั้ง",
  "next.sign_in": "โปรดเข้าสู่ระบบแล้วลองอีกครั้ง",
  "next.check_billing": "โปรดตรวจสอบแพ็กเกจและการชำระเงิน",
  "next.try_later": "โปรดลองอีกครั้งภายหลัง",
  "next.check_status": "อย่าเพิ่งส่งซ้ำ",
  "next.regenerate": "โปรดขอคำตอบใหม่",

  "countdown.waiting": "จะส่ง{action}ในอีก {wait}",
  "countdown.backoff": "จะลองอีกครั้งในอีก {wait}",
  "countdown.queued": "บันทึก{action}แล้ว และจะลองอีกครั้งในอีก {wait}",
  "countdown.try_later": "โปรดลองอีกครั้งในอีก {wait}",
  "countdown.over": "ลองอีกครั้งได้แล้ว",

  "wait.seconds": "{n} วินาที",
  "wait.minutes": "{n} นาที",
  "wait.hours": "{n} ชั่วโมง",
  "wait.days": "{n} วัน",
};

export const thButtons: Buttons = {
  "button.fix_request": "แก้ไข",
  "button.sign_in": "เข้าสู่ระบบ",
  "button.check_billing": "ตรวจสอบการชำระเงิน",
  "button.try_later": "ลองอีกครั้ง",
  "button.check_status": "ตรวจสอบสถานะ",
  "button.regenerate": "สร้างใหม่",
  "label.progress": "ความคืบหน้า",
};

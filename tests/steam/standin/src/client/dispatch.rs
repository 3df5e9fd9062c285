//! Manual dispatch of callbacks, as `steam_api.h` describes it.

use std::ptr;

use crate::types::CallbackMessage;

flat! {
    fn SteamAPI_ManualDispatch_Init(state) {}

    fn SteamAPI_ManualDispatch_RunFrame(state, _pipe: i32) {
        state.frame.append(&mut state.uplink.posted);
    }

    fn SteamAPI_ManualDispatch_GetNextCallback(state, _pipe: i32, out: *mut CallbackMessage) -> bool {
        let Some((id, bytes)) = state.frame.front_mut() else {
            return false;
        };
        let (parameter, len) = (bytes.as_mut_ptr().cast_const(), bytes.len() as i32);
        unsafe { out.write(CallbackMessage { user: 1, id: *id, parameter, len }) };
        true
    }

    fn SteamAPI_ManualDispatch_FreeLastCallback(state, _pipe: i32) {
        state.frame.pop_front().expect("no callback was fetched");
    }

    fn SteamAPI_ManualDispatch_GetAPICallResult(
        state, _pipe: i32, call: u64, out: *mut u8, len: i32, expected_id: i32, failed: *mut bool
    ) -> bool {
        let result = state.uplink.results.remove(&call);
        let fits = |(id, bytes): &(i32, Vec<u8>)| *id == expected_id && bytes.len() == len as usize;
        let Some((_, bytes)) = result.filter(fits) else {
            return false;
        };
        unsafe {
            ptr::copy(bytes.as_ptr(), out, bytes.len());
            failed.write(false);
        }
        true
    }
}
